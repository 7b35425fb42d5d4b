//! The shell's options and arguments.

use crate::shell::{Outcome, Shell};
use crate::syntax::escapes::{single_quoted, word};
use crate::variables::FIRST;
use crate::{Bytes, digits, lossy, number};

pub const SET_OPTIONS: [(&str, Option<u8>); 9] = [
    ("allexport", Some(b'a')),
    ("errexit", Some(b'e')),
    ("noglob", Some(b'f')),
    ("noexec", Some(b'n')),
    ("nounset", Some(b'u')),
    ("xtrace", Some(b'x')),
    ("noclobber", Some(b'C')),
    ("errtrace", Some(b'E')),
    ("pipefail", None),
];
const SHOPT_OPTIONS: [&str; 8] = [
    "dotglob",
    "extglob",
    "failglob",
    "globstar",
    "inherit_errexit",
    "nocaseglob",
    "nocasematch",
    "nullglob",
];

fn switch(shell: &mut Shell, name: &'static str, on: bool) {
    if on {
        shell.script.options.insert(name)
    } else {
        shell.script.options.remove(name)
    };
}

/// Applies the flags at the start of `words`. Returns what follows, and those of the letters in `other` that were there.
pub fn apply<'a>(
    shell: &mut Shell,
    mut words: &'a [Bytes],
    other: &[u8],
) -> Outcome<(&'a [Bytes], Bytes)> {
    let mut seen = Vec::new();
    while let Some([sign @ (b'-' | b'+'), letters @ ..]) =
        words.first().map(Vec::as_slice).filter(|word| *word != b"--")
    {
        words = &words[1..];
        for letter in letters {
            let long = if *letter == b'o' {
                words.split_off_first().map_or("".into(), |name| lossy(name))
            } else {
                "".into()
            };
            match SET_OPTIONS.iter().find(|(name, short)| *name == long || *short == Some(*letter))
            {
                Some((name, _)) => switch(shell, name, *sign == b'-'),
                None if other.contains(letter) => seen.push(*letter),
                // History expansion and job control are off already.
                None if *sign == b'+'
                    && (b"Hmv".contains(letter) || ["history", "histexpand"].contains(&&*long)) => {
                }
                None => {
                    return Err(shell.refuse(format_args!(
                        "the shell option `{}`",
                        format!("-{} {long}", char::from(*letter)).trim()
                    )));
                }
            }
        }
    }
    Ok((words, seen))
}

pub fn set(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    if words.len() == 1 {
        let mut values = shell
            .variables
            .visible()
            .into_iter()
            .filter_map(|(name, found)| Some((name, found.items.get(&FIRST)?)));
        return values.try_fold(0, |_, (name, value)| {
            let quoted = if word(value) == *value { value.clone() } else { single_quoted(value) };
            shell.print_line([name.as_bytes(), b"=", &quoted].concat())
        });
    }
    match apply(shell, &words[1..], b"")?.0 {
        [] => {}
        [dashes, arguments @ ..] if dashes == b"--" => shell.script.arguments = arguments.into(),
        arguments => shell.script.arguments = arguments.into(),
    }
    Ok(0)
}

pub fn shopt(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let (flags, mut status) = (shell.flags(words, "+s u q")?, 0);
    if flags.operands.is_empty() {
        return Err(shell.refuse("listing the shell's options"));
    }
    for operand in &flags.operands {
        let name = SHOPT_OPTIONS.into_iter().find(|name| name.as_bytes() == operand);
        let name = name
            .ok_or_else(|| shell.refuse(format_args!("the shell option `{}`", lossy(operand))))?;
        if let Some((change, _)) = flags.last(&["s", "u"]) {
            switch(shell, name, change == "s");
            continue;
        }
        status |= i32::from(!shell.option(name));
        if !flags.has("q") {
            shell.print_line(format!(
                "{name:15}\t{}",
                if shell.option(name) { "on" } else { "off" }
            ))?;
        }
    }
    Ok(status)
}

pub fn shift(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let count = words
        .get(1)
        .map_or(Some(1), |word| number(word))
        .filter(|count| *count <= shell.script.arguments.len());
    Ok(count.map(|count| shell.script.arguments.drain(..count)).is_none().into())
}

pub fn umask(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let Some(mask) = shell.flags(words, "")?.operands.pop() else {
        return shell.print_line(format!("{:04o}", shell.umask));
    };
    shell.umask = u32::from_str_radix(&lossy(&mask), 8)
        .map_err(|_| shell.refuse("a umask that is not octal"))?
        & 0o777;
    crate::platform::set_umask(shell.umask);
    Ok(0)
}

pub fn getopts(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let [_, known, name, given @ ..] = words else {
        return shell.fail(2, "usage: getopts optstring name [arg ...]");
    };
    let arguments = if given.is_empty() { shell.script.arguments.clone() } else { given.to_vec() };
    let mut index = shell.variables.text("OPTIND").and_then(number).unwrap_or(1).max(1);
    let mut offset =
        if shell.script.option_cursor.0 == index { shell.script.option_cursor.1 } else { 1 };
    shell.variables.remove("OPTARG");
    let argument = arguments.get(index - 1).map_or(&[][..], Vec::as_slice);
    let Some(&letter) =
        argument.get(offset).filter(|_| argument.starts_with(b"-") && argument != b"--")
    else {
        shell.set("OPTIND", digits(index + usize::from(argument == b"--")))?;
        return shell.set_named(name, b"?".into()).map(|_| 1);
    };
    let (position, attached) =
        (known.iter().position(|byte| *byte == letter && letter != b':'), &argument[offset + 1..]);
    let takes_value = position.is_some_and(|position| known.get(position + 1) == Some(&b':'));
    (index, offset) =
        if takes_value || attached.is_empty() { (index + 1, 1) } else { (index, offset + 1) };
    let value = match () {
        () if !takes_value => None,
        () if attached.is_empty() => arguments.get(index - 1).cloned().inspect(|_| index += 1),
        () => Some(attached.to_vec()),
    };
    let (result, value) =
        match (position.is_none() || (takes_value && value.is_none()), known.starts_with(b":")) {
            (false, _) => (letter, value),
            (true, true) => (if takes_value { b':' } else { b'?' }, Some(vec![letter])),
            (true, false) => {
                let problem =
                    if takes_value { "option requires an argument" } else { "illegal option" };
                shell.complain(format_args!("{problem} -- {}", char::from(letter)));
                (b'?', None)
            }
        };
    value.map(|value| shell.set("OPTARG", value)).transpose()?;
    shell.script.option_cursor = (index, offset);
    shell.set("OPTIND", digits(index))?;
    shell.set_named(name, vec![result]).map(|_| 0)
}
