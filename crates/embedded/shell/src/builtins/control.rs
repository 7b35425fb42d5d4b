//! Builtins that decide what runs next.

use crate::shell::{Flow, Outcome, Shell};
use crate::{Bytes, commands, lossy, number, reason};

pub fn leave(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let status = match words.get(1).map(|word| number::<i64>(word)) {
        None => shell.script.status,
        Some(Some(status)) => (status & 0xff) as i32,
        Some(None) => shell.fail(2, "numeric argument required")?,
    };
    match &words[0][..] {
        b"exit" => Err(Flow::Exit(status)),
        _ if shell.script.calls.is_empty() && shell.script.sourcing == 0 => {
            shell.fail(2, "return: can only `return' from a function or sourced script")
        }
        _ => Err(Flow::Return(status)),
    }
}

pub fn leave_loop(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    match words
        .get(1)
        .map_or(Some(1), |word| number::<usize>(word))
        .map(|levels| levels.min(shell.script.loops))
    {
        _ if shell.script.loops == 0 => {
            shell.fail(0, "only meaningful in a `for', `while', or `until' loop")
        }
        None | Some(0) => Err(shell.abandon("loop count out of range")),
        Some(levels) if words[0] == b"break" => Err(Flow::Break(levels)),
        Some(levels) => Err(Flow::Continue(levels)),
    }
}

pub fn eval(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    shell.run_lines(&words[1..].join(&b' '), shell.script.line)
}

pub fn source(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let [_, name, arguments @ ..] = words else {
        return shell.fail(2, "source: filename argument required");
    };
    let text = match shell.read_all(name) {
        Ok(text) => text,
        Err(error) => return shell.fail(1, format_args!("{}: {}", lossy(name), reason(&error))),
    };
    let outer = (!arguments.is_empty())
        .then(|| std::mem::replace(&mut shell.script.arguments, arguments.into()));
    shell.script.sources.push(name.clone());
    shell.script.sourcing += 1;
    let outcome = shell.run_script(&text);
    shell.script.sourcing -= 1;
    shell.script.sources.pop();
    if let Some(outer) = outer {
        shell.script.arguments = outer;
    }
    if let Err(Flow::Return(status)) = outcome { Ok(status) } else { outcome }
}

pub fn exec(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let command = shell.flags(words, "+")?.operands;
    if command.is_empty() {
        return Ok(0);
    }
    shell.reset_traps();
    Err(Flow::Exit(shell.run_program(&command, false)?))
}

pub fn calculate(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    match words[1..].iter().try_fold(0, |_, word| shell.arithmetic(word)) {
        Err(Flow::Abandon) => Ok(1),
        value => Ok((value? == 0).into()),
    }
}

pub fn command(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+p v")?;
    if !flags.has("v") {
        return shell.deeper(|shell| shell.run_program(&flags.operands, false));
    }
    let mut status = 1;
    for name in &flags.operands {
        match meaning(shell, name) {
            Some(("file", path)) => status = shell.print_line(path)?,
            Some(_) => status = shell.print_line(name)?,
            None => {}
        }
    }
    Ok(status)
}

/// The kind of thing that a name is, and the end of a sentence about it.
fn meaning(shell: &Shell, name: &[u8]) -> Option<(&'static str, Bytes)> {
    let keywords =
        "if then else elif fi for in while until do done case esac function time ! { } [[ ]]";
    Some(match () {
        () if keywords.split(' ').any(|keyword| keyword.as_bytes() == name) => {
            ("keyword", b"a shell keyword".into())
        }
        () if shell.script.functions.contains_key(name) => ("function", b"a function".into()),
        () if super::find(&lossy(name)).is_some() => ("builtin", b"a shell builtin".into()),
        () => ("file", commands::programs::locate(shell, name)?),
    })
}

/// There is nothing to remember, but scripts use it to see whether a command exists.
pub fn hash(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    match shell.flags(words, "+r")?.operands.iter().find(|name| meaning(shell, name).is_none()) {
        Some(name) => shell.fail(1, format_args!("hash: {}: not found", lossy(name))),
        None => Ok(0),
    }
}

pub fn describe(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let (flags, mut status) = (shell.flags(words, "+t P|p")?, 0);
    for name in &flags.operands {
        status |= match meaning(shell, name) {
            Some((kind, _)) if flags.has("t") => shell.print_line(kind),
            Some(("file", path)) if flags.has("P") => shell.print_line(path),
            Some(_) if flags.has("P") => Ok(0),
            Some((_, what)) => shell.print_line([name, &b" is "[..], &what].concat()),
            None if flags.given.is_empty() => {
                shell.fail(1, format_args!("type: {}: not found", lossy(name)))
            }
            None => Ok(1),
        }?;
    }
    Ok(status)
}
