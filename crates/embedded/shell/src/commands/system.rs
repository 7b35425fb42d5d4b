//! Small commands about the process and its surroundings.

use std::time::Duration;

use runward_workspace::Errno;

use crate::flow::Outcome;
use crate::platform::{self, Host};
use crate::shell::Shell;
use crate::{Bytes, lossy, number, reason};

pub fn duration(word: &[u8]) -> Option<Duration> {
    let units = [(b"s", 1.0), (b"m", 60.0), (b"h", 3600.0), (b"d", 86400.0)];
    let (amount, unit) = units
        .into_iter()
        .find_map(|(letter, unit)| Some((word.strip_suffix(letter)?, unit)))
        .unwrap_or((word, 1.0));
    let seconds = number::<f64>(amount).filter(|amount| *amount >= 0.0)? * unit;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

pub fn sleep(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let operands = shell.flags(words, "")?.operands;
    match operands
        .iter()
        .try_fold(Duration::ZERO, |total, word| Some(total.saturating_add(duration(word)?)))
    {
        Some(total) if !operands.is_empty() => platform::sleep(total),
        _ => return shell.fail(1, "sleep: invalid time interval"),
    }
    Ok(0)
}

pub fn print_environment(shell: &Shell, end: u8) -> Outcome {
    let entries = shell
        .variables
        .exported()
        .into_iter()
        .map(|(name, value)| [name.as_bytes(), b"=", &value, &[end]].concat());
    shell.print(entries.collect::<Vec<_>>().concat())
}

pub fn printenv(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let (names, exported) = (shell.flags(words, "")?.operands, shell.variables.exported());
    if names.is_empty() {
        return print_environment(shell, b'\n');
    }
    names.iter().try_fold(0, |status, name| {
        Ok(status | exported.get(&*lossy(name)).map_or(Ok(1), |value| shell.print_line(value))?)
    })
}

pub fn describe(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let (line, user) = (words.join(&b' '), platform::user());
    let Host { kernel, machine, name, release, version } = platform::host();
    let user_name = || ["USER", "USERNAME"].into_iter().find_map(|name| shell.variables.text(name));
    let answer = match &*lossy(&line) {
        "nproc" => Some(platform::cores().to_string()),
        "id -u" => user.map(|(user, _)| user.to_string()),
        "id -g" => user.map(|(_, group)| group.to_string()),
        "whoami" | "id -un" if matches!(user, Some((0, _))) => Some("root".into()),
        "whoami" | "id -un" => user_name().map(|name| lossy(name).into()),
        "hostname" | "uname -n" => name,
        "uname" | "uname -s" => Some(kernel),
        "uname -m" => Some(machine),
        "uname -r" => release,
        "uname -a" => {
            let known = [Some(kernel), name, release, version, Some(machine)].into_iter().flatten();
            Some(known.collect::<Vec<_>>().join(" "))
        }
        _ => None,
    };
    shell.print_line(answer.ok_or_else(|| shell.refuse(format_args!("`{}`", lossy(&line))))?)
}

pub fn mkfifo(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    shell.flags(words, "")?.operands.iter().try_fold(0, |status, name| {
        match shell.root.create_fifo(shell.path(name)) {
            Ok(()) => Ok(status),
            Err(error) if Errno::from_io_error(&error) == Some(Errno::NOTSUP) => {
                Err(shell.refuse("`mkfifo` on this system"))
            }
            Err(error) => shell.fail(
                1,
                format_args!("mkfifo: cannot create fifo '{}': {}", lossy(name), reason(&error)),
            ),
        }
    })
}
