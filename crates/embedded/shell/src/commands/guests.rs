//! `node` and `wasm`.

use runward_javascript::Program;
use runward_protocol::WorkerReport;
use runward_workspace::Guest;

use crate::builtins::trap;
use crate::flow::Outcome;
use crate::shell::Shell;
use crate::{Bytes, platform};

fn text(shell: &Shell, bytes: &[u8]) -> Outcome<String> {
    String::from_utf8(bytes.into())
        .map_err(|_| shell.refuse("code or arguments for `node` or `wasm` that are not UTF-8"))
}

/// `start` gives no status for a program that was refused, which ends the script too.
fn run(
    shell: &Shell,
    arguments: &[Bytes],
    start: impl FnOnce(Guest<'_>) -> Option<i32> + Send + 'static,
) -> Outcome {
    shell.refuse_if(shell.is_cwd_removed(), "`node` or `wasm` in a directory that was removed")?;
    let (root, env, memory_bytes) =
        (shell.root.clone(), shell.environment(arguments)?, shell.memory_bytes);
    let cwd = shell.cwd.clone();
    let args = arguments.iter().map(|argument| text(shell, argument)).collect::<Outcome<_>>()?;
    let (status, report) =
        shell.obtain(platform::run_guest(shell, move |[stdin, stdout, stderr]| {
            let mut report = WorkerReport::default();
            let guest = Guest {
                root,
                cwd,
                args,
                env,
                stdin,
                stdout,
                stderr,
                memory_bytes,
                report: &mut report,
            };
            (start(guest), report)
        }))?;
    report.notes.iter().for_each(|note| shell.notes.add(note));
    if report.out_of_memory {
        shell.notes.mark_out_of_memory();
    }
    status.ok_or_else(|| shell.processes.announce_refusal())
}

pub fn node(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    // `-pe` and `-p -e` are `-p`.
    let mut words = words.to_vec();
    match &words[1..] {
        [first, ..] if first == b"-pe" => words[1] = b"-p".into(),
        [first, second, ..] if first == b"-p" && second == b"-e" => drop(words.remove(2)),
        _ => {}
    }
    let flags = shell.flags(&words, "+e|eval= p|print= v|version input-type= no-warnings?")?;
    let (program, arguments) = match (flags.value("e"), flags.value("p"), &flags.operands[..]) {
        _ if flags.has("v") => (Program::Source("console.log(process.version)".into()), &[][..]),
        (Some(source), _, arguments) => (Program::Source(text(shell, source)?), arguments),
        (_, Some(source), arguments) => {
            (Program::Source(format!("console.log(eval({:?}))", text(shell, source)?)), arguments)
        }
        (_, _, [file, arguments @ ..]) if file != b"-" => {
            (Program::File(text(shell, file)?), arguments)
        }
        (_, _, arguments) => (
            Program::Source(text(shell, &shell.read_all(b"/dev/stdin").unwrap_or_default())?),
            arguments,
        ),
    };
    // To Node, a closed pipe is an error like any other.
    trap::ignore(shell, "PIPE");
    run(shell, arguments, |guest| runward_javascript::try_run(program, guest))
}

pub fn wasm(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+function|invoke=")?;
    let [file, arguments @ ..] = &flags.operands[..] else {
        return shell.fail(2, "usage: wasm [--function NAME] FILE [ARG]...");
    };
    let (file, function) =
        (text(shell, file)?, flags.value("function").map(|name| text(shell, name)).transpose()?);
    let wasm_cache = shell.wasm_cache.clone();
    run(shell, arguments, move |guest| {
        Some(crate::wasm::run(&file, function.as_deref(), &wasm_cache, guest))
    })
}
