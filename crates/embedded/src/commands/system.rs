//! Small commands about the process and its surroundings.

use std::io;
use std::time::Duration;

use runward_workspace::OpenOptions;
use rustix::fs::{FileType, Mode, mknodat};
use rustix::io::Errno;
use rustix::process::{getgid, getuid};

use crate::shell::{Outcome, Shell};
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
    match words[1..]
        .iter()
        .try_fold(Duration::ZERO, |total, word| Some(total.saturating_add(duration(word)?)))
    {
        Some(total) if words.len() > 1 => std::thread::sleep(total),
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
    let (line, system) = (words.join(&b' '), rustix::system::uname());
    let [kernel, host, release, version, machine] =
        [system.sysname(), system.nodename(), system.release(), system.version(), system.machine()]
            .map(|field| field.to_string_lossy().into_owned());
    shell.print_line(match &*lossy(&line) {
        "nproc" => {
            rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count()).to_string()
        }
        "id -u" => getuid().as_raw().to_string(),
        "id -g" => getgid().as_raw().to_string(),
        "whoami" | "id -un" if getuid().is_root() => "root".into(),
        "whoami" | "id -un" if let Some(user) = shell.variables.text("USER") => lossy(user).into(),
        "hostname" | "uname -n" => host,
        "uname" | "uname -s" => kernel,
        "uname -m" => machine,
        "uname -r" => release,
        "uname -a" => [kernel, host, release, version, machine].join(" "),
        other => return Err(shell.refuse(format_args!("`{other}`"))),
    })
}

fn make_fifo(shell: &Shell, name: &[u8]) -> io::Result<()> {
    let path = shell.path(name);
    let (Some(directory), Some(last)) = (path.parent(), path.file_name()) else {
        return Err(Errno::EXIST.into());
    };
    if shell.root.is_protected(&path) {
        return Err(Errno::ROFS.into());
    }
    let directory = shell.root.open_file(directory, &OpenOptions::default())?;
    Ok(mknodat(directory, last, FileType::Fifo, Mode::from_raw_mode(0o666), 0)?)
}

pub fn mkfifo(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    shell.flags(words, "")?.operands.iter().try_fold(0, |status, name| {
        match make_fifo(shell, name) {
            Ok(()) => Ok(status),
            Err(error) => shell.fail(
                1,
                format_args!("mkfifo: cannot create fifo '{}': {}", lossy(name), reason(&error)),
            ),
        }
    })
}
