//! Builtins that decide what runs next.

use runward_workspace::{guest_bytes, guest_join, guest_path};

use crate::flow::{Flow, Outcome};
use crate::run::exit::Cause;
use crate::shell::{Frame, FrameKind, Shell};
use crate::{Bytes, lossy, number, reason};

/// The operands of a builtin that has no flags.
pub fn operands(words: &[Bytes]) -> &[Bytes] {
    &words[if words.get(1).is_some_and(|word| word == b"--") { 2 } else { 1 }..]
}

/// The only operand, or `default` if there is none. `None` if it is no number.
pub fn count(shell: &Shell, words: &[Bytes], default: i64) -> Outcome<Option<i64>> {
    let Some((word, excess)) = operands(words).split_first() else { return Ok(Some(default)) };
    match number(word) {
        None => shell.complain(format_args!(
            "{}: {}: numeric argument required",
            lossy(&words[0]),
            lossy(word)
        )),
        Some(_) if !excess.is_empty() => {
            return Err(shell.escalate(
                shell.abandon_leniently(format_args!("{}: too many arguments", lossy(&words[0]))),
            ));
        }
        count => return Ok(count),
    }
    Ok(None)
}

pub fn leave(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let is_exit = words[0] == b"exit";
    let default = shell.script.traps.status_to_leave_with(is_exit).unwrap_or(shell.script.status);
    let status = count(shell, words, default.into())?.map_or(2, |status| (status & 0xff) as i32);
    match () {
        () if is_exit => shell.exit(status, Cause::ExitBuiltin),
        () if shell.script.frames.iter().any(|frame| frame.kind != FrameKind::Main) => {
            Err(Flow::Return(status))
        }
        () => shell.fail(2, "return: can only `return' from a function or sourced script"),
    }
}

pub fn leave_loop(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    if shell.script.loops == 0 {
        return shell.fail(0, "only meaningful in a `for', `while', or `until' loop");
    }
    let levels = count(shell, words, 1)?.filter(|levels| *levels > 0);
    let levels = levels.ok_or_else(|| shell.refuse("a count of loops that is not positive"))?;
    let levels = (levels as usize).min(shell.script.loops);
    Err(if words[0] == b"break" { Flow::Break(levels) } else { Flow::Continue(levels) })
}

pub fn eval(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    shell.run_lines(&shell.flags(words, "+")?.operands.join(&b' '), shell.script.line)
}

pub fn source(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let [name, arguments @ ..] = &shell.flags(words, "+")?.operands[..] else {
        return shell.fail(2, "source: filename argument required");
    };
    let source = shell.file_on_path(name).unwrap_or_else(|| name.clone());
    let text = match shell.read_all(&source) {
        Ok(text) if text.contains(&0) => return Err(shell.refuse("a script that holds a NUL")),
        Ok(text) => text,
        Err(error) => {
            let message = format!("{}: {}", lossy(name), reason(&error));
            if shell.exits_on_error() {
                shell.report(message)?
            } else {
                shell.complain(message)
            }
            return shell.run_trap("RETURN").map(|()| 1);
        }
    };
    let outer = (!arguments.is_empty())
        .then(|| std::mem::replace(&mut shell.script.arguments, arguments.into()));
    let (line, were_set) =
        (shell.script.line, std::mem::take(&mut shell.script.arguments_were_set));
    shell.script.frames.push(Frame {
        kind: FrameKind::Sourced,
        name: b"source".into(),
        source,
        line,
    });
    let outcome = shell.run_lines(&text, 1);
    shell.script.frames.pop();
    // What the file gave to `set` stays, unless a function sourced it.
    let is_kept = shell.script.arguments_were_set && shell.variables.function_scope().is_none();
    shell.script.arguments_were_set = outer.is_none() && (were_set || is_kept);
    if let Some(outer) = outer.filter(|_| !is_kept) {
        shell.script.arguments = outer;
    }
    let status = if let Err(Flow::Return(status)) = outcome { status } else { outcome? };
    shell.run_trap("RETURN").map(|()| status)
}

pub fn exec(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let mut command = shell.flags(words, "+")?.operands;
    let Some(name) = command.first_mut() else { return Ok(0) };
    let found = shell.locate(name).next();
    if found.is_none() && shell.root.metadata(shell.path(name)).is_err() {
        return Err(Flow::Exit(shell.run_program(&command, false)?));
    }
    shell.reset_traps();
    // A script that is started so has its full path as `$0`.
    if let Some(file) = found.filter(|file| !file.starts_with(b"/")) {
        let file = guest_path(file.strip_prefix(b"./").unwrap_or(&file));
        *name = guest_bytes(&guest_join(&shell.logical_cwd, file)).into();
    }
    Err(Flow::Exit(shell.replace_with(&command)?))
}

pub fn calculate(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    match operands(words).iter().try_fold(0, |_, word| shell.arithmetic(word)) {
        Err(Flow::Abandon) => Ok(1),
        value => Ok((value? == 0).into()),
    }
}

pub fn builtin(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let command = shell.flags(words, "+")?.operands;
    match command.first().map(|name| lossy(name)).filter(|name| super::find(name).is_none()) {
        Some(name) => shell.fail(1, format_args!("builtin: {name}: not a shell builtin")),
        None => shell.deeper(|shell| shell.run_builtin_or_program(&command, false)),
    }
}
