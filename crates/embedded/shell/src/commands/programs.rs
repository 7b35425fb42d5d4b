//! Commands that run other commands.

use std::io::{ErrorKind, Read};
use std::time::{Duration, Instant};

use runward_workspace::{MetadataExt, guest_path};

use super::system;
use crate::builtins::{directories, jobs, options, trap};
use crate::flow::Outcome;
use crate::platform::{self, HAS_MODES, Handler, KILL, SIGNALS};
use crate::shell::{Frame, FrameKind, Origin, Script, Shell};
use crate::syntax::Access;
use crate::variables::{Variable, Variables};
use crate::{Bytes, lossy, reason};

const TIMED_OUT: i32 = 124;
const HEED_SIGNALS_EVERY: Duration = Duration::from_millis(50);

/// Forgets what a new process would not inherit.
fn become_new_shell(shell: &mut Shell) -> Outcome<()> {
    shell.variables = Variables::new(shell.variables.exported());
    let old = std::mem::replace(&mut shell.script, Script::new(b"bash".into(), Vec::new()));
    shell.script.functions = old
        .functions
        .into_iter()
        .filter(|(name, _)| old.exported_functions.contains(name))
        .collect();
    shell.script.exported_functions = old.exported_functions;
    shell.script.traps = old.traps.of_new_shell();
    shell.processes.leave_to_outer_shell(old.pid);
    let given = shell.variables.text("PWD").filter(|path| path.starts_with(b"/")).map(guest_path);
    let given = given.filter(|path| {
        shell.is_cwd_removed() || shell.root.canonicalize(path).is_ok_and(|real| real == shell.cwd)
    });
    shell.logical_cwd = given.map_or_else(|| shell.cwd.clone(), Into::into);
    shell.start_variables()
}

pub fn bash(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    become_new_shell(shell)?;
    shell.script.name = words[0].clone();
    // There are no start-up files to leave out.
    let first = 1 + words[1..]
        .iter()
        .take_while(|word| matches!(&word[..], b"--login" | b"--noprofile" | b"--norc"))
        .count();
    if let Some(long) = words.get(first).filter(|word| word.len() > 2 && word.starts_with(b"--")) {
        return Err(shell.refuse(format_args!("`bash {}`", lossy(long))));
    }
    let (mut rest, seen) = options::apply(shell, &words[first..], b"cls")?;
    rest = &rest[usize::from(rest.first().is_some_and(|word| matches!(&word[..], b"-" | b"--")))..];
    let text = match rest.first().filter(|_| !seen.contains(&b's')) {
        None if seen.contains(&b'c') => return shell.fail(2, "-c: option requires an argument"),
        None => {
            let text = shell.read_all(b"/dev/stdin").unwrap_or_default();
            shell.descriptors.insert(0, shell.obtain(platform::holding(&text))?);
            shell.script.origin = Origin::Stdin;
            text
        }
        Some(text) if seen.contains(&b'c') => {
            shell.script.name = rest.get(1).unwrap_or(&words[0]).clone();
            rest = rest.get(2..).unwrap_or_default();
            text.clone()
        }
        Some(name) => {
            (shell.script.name, rest) = (name.clone(), &rest[1..]);
            let name = &shell
                .file_on_path(name)
                .filter(|_| shell.root.metadata(shell.path(name)).is_err())
                .unwrap_or(name.clone());
            shell.script.origin = Origin::File;
            shell.script.frames.push(Frame {
                kind: FrameKind::Main,
                name: b"main".into(),
                source: name.clone(),
                line: 0,
            });
            match shell.read_all(name) {
                Ok(text) => text,
                Err(error) => {
                    return shell.fail(
                        if error.kind() == ErrorKind::NotFound { 127 } else { 126 },
                        reason(&error),
                    );
                }
            }
        }
    };
    shell.script.arguments = rest.into();
    shell.refuse_if(text.contains(&0), "a script that holds a NUL")?;
    shell.run_main(&text)
}

/// An executable file of the workspace: a script for one of our commands, or WebAssembly.
pub fn run_file(shell: &mut Shell, file: &[u8], arguments: &[Bytes]) -> Outcome {
    let mut start = Vec::new();
    if let Err(error) =
        shell.open(file, Access::Read).and_then(|stream| stream.take(256).read_to_end(&mut start))
    {
        if error.kind() == ErrorKind::NotFound && file.starts_with(b"/") {
            return shell.not_found(file);
        }
        let status = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
        return shell.fail(status, format_args!("{}: {}", lossy(file), reason(&error)));
    }
    if HAS_MODES
        && !shell.root.metadata(shell.path(file)).is_ok_and(|found| found.mode() & 0o111 != 0)
    {
        return shell.fail(126, format_args!("{}: Permission denied", lossy(file)));
    }
    let interpreter: &[u8] = match &start[..] {
        [b'#', b'!', rest @ ..] => rest.split(|byte| *byte == b'\n').next().unwrap_or_default(),
        [0, b'a', b's', b'm', ..] => b"/bin/wasm",
        _ if start.contains(&0) => return shell.not_found(file),
        _ => b"/bin/bash",
    };
    let is_blank = |byte: &u8| b" \t".contains(byte);
    let mut words: Vec<Bytes> =
        interpreter.split(is_blank).filter(|word| !word.is_empty()).map(Into::into).collect();
    match words.get(1) {
        Some(flag) if flag == b"-S" => drop(words.remove(1)),
        // Linux passes them as one, and macOS as several.
        _ => shell.refuse_if(words.len() > 2, "several arguments after `#!`, without `env -S`")?,
    }
    words.push(file.into());
    words.extend_from_slice(arguments);
    shell.run_program(&words, true)
}

pub fn env(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+i|ignore-environment u|unset= C|chdir= 0|null")?;
    let (mut command, mut is_empty) = (&flags.operands[..], flags.has("i"));
    is_empty |= command
        .split_first()
        .filter(|(first, _)| *first == b"-")
        .inspect(|(_, rest)| command = rest)
        .is_some();
    let mut environment = if is_empty { Default::default() } else { shell.variables.exported() };
    environment.retain(|name, _| !flags.values("u").contains(&name.as_bytes()));
    while let Some(equals) =
        command.first().and_then(|word| word.iter().position(|byte| *byte == b'='))
    {
        environment.insert(lossy(&command[0][..equals]).into(), command[0][equals + 1..].into());
        command = &command[1..];
    }
    // As `execvp` does, it looks in the system's directories if there is no `PATH`.
    let path = (!environment.contains_key("PATH"))
        .then(|| ("PATH".into(), Variable::scalar(b"/bin:/usr/bin".into(), "")));
    shell.script.exported_functions.retain(|_| !is_empty);
    shell.variables.scopes.truncate(1);
    shell.variables.scopes[0].variables = environment
        .into_iter()
        .map(|(name, value)| (name, Variable::scalar(value, "x")))
        .chain(path)
        .collect();
    let has_bad_name = flags.values("u").iter().any(|name| name.is_empty() || name.contains(&b'='));
    if has_bad_name || flags.has(if command.is_empty() { "C" } else { "0" }) {
        return shell.fail(125, "env: these options do not go together");
    }
    match directories::find_directory(shell, shell.path(flags.value("C").unwrap_or(b"."))) {
        Ok(path) => {
            shell.logical_cwd = path.clone();
            shell.set_cwd(path);
        }
        Err(error) if flags.has("C") => {
            return shell.fail(125, format_args!("env: {}", reason(&error)));
        }
        Err(_) => {}
    }
    if command.is_empty() {
        system::print_environment(shell, if flags.has("0") { 0 } else { b'\n' })
    } else {
        shell.run_program(command, true)
    }
}

pub fn nohup(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let command = shell.flags(words, "+")?.operands;
    trap::ignore(shell, "HUP");
    if command.is_empty() {
        shell.fail(125, "nohup: missing operand")
    } else {
        shell.run_program(&command, true)
    }
}

pub fn timeout(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+s|signal= k|kill-after= preserve-status foreground")?;
    let grace = flags.value("k").map_or(Some(Duration::ZERO), system::duration);
    let limit = flags.operands.first().and_then(|word| system::duration(word)).zip(grace);
    let (Some((limit, grace)), Some(command @ [_, ..])) = (limit, flags.operands.get(1..)) else {
        return shell.fail(125, "timeout: needs a duration and a command");
    };
    let (_, signal) = jobs::signal(shell, flags.value("s").unwrap_or(b"TERM"))?;
    // Both sides make the group, since either may run first.
    let command = command.to_vec();
    let pid = shell.fork(&mut None, move |shell| {
        platform::lead_group(platform::own_pid());
        shell.run_program(&command, true)
    })?;
    platform::lead_group(pid);
    let passed_on =
        SIGNALS.into_iter().filter(|(name, _)| ["HUP", "INT", "QUIT", "TERM"].contains(name));
    let passed_on: Vec<_> =
        passed_on.filter_map(|(_, signal)| Some((signal, Handler::install(signal)?))).collect();
    let send = |signal| {
        if flags.has("foreground") {
            platform::send(pid, Some(signal))
        } else {
            platform::send_to_group(pid, signal)
        }
    };
    let after = |wait: Duration| Instant::now().checked_add(wait).filter(|_| !wait.is_zero());
    let (mut timed_out, mut next) = (false, after(limit).zip(Some(signal)));
    let status = loop {
        let look_again = Instant::now() + HEED_SIGNALS_EVERY;
        if let Some(status) =
            shell.reap_by(pid, next.map_or(look_again, |(deadline, _)| deadline.min(look_again)))
        {
            break shell.processes.check_refusal().map(|()| status)?;
        }
        passed_on
            .iter()
            .filter(|(_, handler)| handler.take_arrival())
            .for_each(|(signal, _)| _ = send(*signal));
        if let Some((_, signal)) = next.take_if(|(deadline, _)| *deadline <= Instant::now()) {
            next = after(grace).zip(Some(KILL)).filter(|_| !timed_out);
            timed_out |= send(signal);
        }
    };
    Ok(if timed_out && status != 137 && !flags.has("preserve-status") { TIMED_OUT } else { status })
}

pub fn which(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+a")?;
    flags.operands.iter().try_fold(flags.operands.is_empty().into(), |status, name| {
        let mut paths = shell.locate(name).take(if flags.has("a") { usize::MAX } else { 1 });
        Ok(status | paths.try_fold(1, |_, path| shell.print_line(path))?)
    })
}
