//! Runs the commands of `runward_utilities`, which know only the workspace and the shell's descriptors.

use std::io::Write;

use runward_utilities::{CLOSED_STATUS, Call, Descriptor, xargs_has_list};

use crate::flow::{Flow, Outcome};
use crate::shell::Shell;
use crate::stream::Stream;
use crate::{Bytes, lossy, platform};

pub fn run(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let (name, arguments) = (lossy(&words[0]), &words[1..]);
    let appends = arguments.iter().any(|argument| argument == b"-a");
    let written = arguments.iter().filter(|argument| name == "tee" && !argument.starts_with(b"-"));
    let backups: Vec<_> = written.filter_map(|file| shell.back_up(file, appends)).collect();
    let (mut stdout, mut stderr) = (shell.stream(1), shell.stream(2));
    shell.refuse_if(
        shell.is_cwd_removed() && matches!(&*name, "realpath" | "readlink"),
        format_args!("`{name}` in a directory that was removed"),
    )?;
    let outcome = call(shell, &name, arguments, &mut stdout, &mut stderr);
    let ignores_pipe = shell.script.traps.actions.get("PIPE").is_some_and(Vec::is_empty);
    shell.refuse_if(
        outcome == Ok(CLOSED_STATUS) && ignores_pipe,
        "a closed pipe while `PIPE` is ignored",
    )?;
    shell.check_directory(name == "mv")?;
    if outcome == Err(Flow::Refused) {
        backups.into_iter().for_each(|backup| shell.restore(backup));
    }
    outcome
}

fn call(
    shell: &mut Shell,
    name: &str,
    args: &[Bytes],
    stdout: &mut dyn Write,
    stderr: &mut dyn Write,
) -> Outcome {
    let Some(utility) = runward_utilities::find(name) else {
        return shell.not_found(name.as_bytes());
    };
    let (root, cwd, env, umask) =
        (shell.root.clone(), shell.cwd.clone(), shell.environment(args)?, shell.umask);
    let (mut stdin, mut notes) = (shell.stream(0), Vec::new());
    let files = shell.descriptors.iter().filter(|(_, stream)| stream.is_file_or_pipe());
    let descriptors = &files.map(|(number, stream)| (*number, stream.duplicate())).collect();
    // `xargs` keeps its stdin from its commands, unless `-a` gives it a list elsewhere.
    let inherited =
        if name == "xargs" && !xargs_has_list(args) { Stream::Null } else { stdin.clone() };
    let spawn = &mut |words: &[Bytes], output: Option<&mut dyn Write>| {
        // `xargs` stops at 255.
        shell
            .processes
            .check_refusal()
            .and_then(|()| shell.spawn(words, inherited.clone(), output))
            .unwrap_or(255)
    };
    let status = utility(&mut Call {
        args,
        root: &root,
        cwd: &cwd,
        env: &env,
        umask,
        descriptors,
        stdin: &mut stdin,
        stdout,
        stderr,
        notes: &mut notes,
        spawn,
        heed_signals: platform::heed_signals,
        sleep: platform::sleep,
    });
    if !notes.is_empty() {
        notes.iter().for_each(|note| shell.notes.add(note));
        shell.notes.add("The embedded shell stopped there.");
        return Err(shell.processes.announce_refusal());
    }
    shell.processes.check_refusal().map(|()| status)
}

/// For `printf '%(…)T'`. `None` is now.
pub fn format_time(shell: &mut Shell, seconds: Option<i64>, layout: &[u8]) -> Outcome<Bytes> {
    let mut arguments = vec![[b"+", layout].concat()];
    arguments.extend(seconds.map(|seconds| format!("--date=@{seconds}").into()));
    let (mut text, mut stderr) = (Vec::new(), shell.stream(2));
    call(shell, "date", &arguments, &mut text, &mut stderr)?;
    text.pop();
    // Bash then prints nothing.
    shell.refuse_if(text.len() >= 128, "`printf` of a time this long").map(|()| text)
}
