//! `set`, `shopt`, `shift` and `umask`.

use super::{control, listing};
use crate::flow::Outcome;
use crate::options::{LETTERS, SET, SHOPT, Table};
use crate::shell::Shell;
use crate::{Bytes, lossy};

fn find(shell: &Shell, table: &Table, name: &[u8]) -> Outcome<&'static str> {
    table.find(name).ok_or_else(|| shell.refuse(format_args!("the shell option `{}`", lossy(name))))
}

fn switch(shell: &mut Shell, table: &Table, name: &'static str, on: bool) -> Outcome<()> {
    shell.refuse_if(
        table.is_fixed(name) && shell.option(name) != on,
        format_args!("turning the shell option `{name}` {}", if on { "on" } else { "off" }),
    )?;
    shell.script.options.switch(name, on);
    Ok(())
}

/// As a table, or else as the `command` that would restore it.
fn print(shell: &Shell, name: &str, command: Option<&str>) -> Outcome {
    shell.print_line(match (command, shell.option(name)) {
        (None, on) => format!("{name:15}\t{}", if on { "on" } else { "off" }),
        (Some("set"), on) => format!("set {}o {name}", if on { '-' } else { '+' }),
        (Some(_), on) => format!("shopt -{} {name}", if on { 's' } else { 'u' }),
    })
}

/// Applies the flags at the start of `words`. Returns what follows, and those of the letters in `other` that were there.
pub fn apply<'a>(
    shell: &mut Shell,
    mut words: &'a [Bytes],
    other: &[u8],
) -> Outcome<(&'a [Bytes], Bytes)> {
    let mut seen = Vec::new();
    while let Some([sign @ (b'-' | b'+'), letters @ ..]) =
        words.first().map(Vec::as_slice).filter(|word| !matches!(*word, b"--" | b"-"))
    {
        let is_on = *sign == b'-';
        words = &words[1..];
        for letter in letters {
            let name = match LETTERS.iter().find(|(known, _)| known == letter) {
                Some((_, name)) => name,
                None if other.contains(letter) => {
                    seen.push(*letter);
                    continue;
                }
                None if *letter != b'o' => find(shell, &SET, &[*sign, *letter])?,
                None if let Some(name) = words.split_off_first() => find(shell, &SET, name)?,
                None => {
                    SET.names()
                        .into_iter()
                        .try_fold(0, |_, name| print(shell, name, (!is_on).then_some("set")))?;
                    continue;
                }
            };
            switch(shell, &SET, name, is_on)?;
        }
    }
    Ok((words, seen))
}

pub fn set(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    if words.len() == 1 {
        return listing::assignments(shell);
    }
    let arguments = match apply(shell, &words[1..], b"")?.0 {
        [dashes, arguments @ ..] if dashes == b"--" => Some(arguments),
        [dash, arguments @ ..] if dash == b"-" => {
            shell.script.options.switch("xtrace", false);
            (!arguments.is_empty()).then_some(arguments)
        }
        arguments => (!arguments.is_empty()).then_some(arguments),
    };
    if let Some(arguments) = arguments {
        (shell.script.arguments, shell.script.arguments_were_set) = (arguments.into(), true);
    }
    Ok(0)
}

pub fn shopt(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+s u q p o")?;
    let (table, command) = if flags.has("o") { (&SET, "set") } else { (&SHOPT, "shopt") };
    let wanted = flags.last(&["s", "u"]).map(|(flag, _)| flag == "s");
    if flags.has("s") && flags.has("u") {
        return shell.fail(1, "shopt: cannot set and unset shell options simultaneously");
    }
    let show = |shell: &Shell, name| {
        if flags.has("q") { Ok(0) } else { print(shell, name, flags.has("p").then_some(command)) }
    };
    if flags.operands.is_empty() {
        let mut names = table
            .names()
            .into_iter()
            .filter(|name| wanted.is_none_or(|on| shell.option(name) == on));
        return names.try_fold(0, |_, name| show(shell, name));
    }
    flags.operands.iter().try_fold(0, |status, operand| {
        match (find(shell, table, operand)?, wanted) {
            (name, Some(on)) => switch(shell, table, name, on).map(|()| status),
            (name, None) => Ok(status | show(shell, name)? | i32::from(!shell.option(name))),
        }
    })
}

pub fn shift(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let count = control::count(shell, words, 1)?.and_then(|count| usize::try_from(count).ok());
    let count = count.filter(|count| *count <= shell.script.arguments.len());
    Ok(count.map(|count| shell.script.arguments.drain(..count)).is_none().into())
}

pub fn umask(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let Some(mask) = shell.flags(words, "+")?.operands.into_iter().next() else {
        return shell.print_line(format!("{:04o}", shell.umask));
    };
    let mask =
        u32::from_str_radix(&lossy(&mask), 8).ok().filter(|bits| *bits <= 0o777 && mask[0] != b'+');
    shell.umask = mask.ok_or_else(|| shell.refuse("a umask that is not three octal digits"))?;
    crate::platform::set_umask(shell.umask);
    Ok(0)
}
