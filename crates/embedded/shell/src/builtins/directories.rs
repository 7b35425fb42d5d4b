//! The working directory.

use std::io;
use std::path::{Path, PathBuf};

use runward_workspace::{Errno, guest_bytes, guest_path};

use crate::shell::{Outcome, Shell};
use crate::{Bytes, lossy, reason};

/// Takes `.` and `..` out of an absolute path without looking at links.
fn tidy(path: &Path) -> PathBuf {
    let (whole, mut kept) = (guest_bytes(path), Vec::new());
    for part in whole.split(|byte| *byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." => drop(kept.pop()),
            _ => kept.push(part),
        }
    }
    guest_path(&[b"/", &kept.join(&b'/')[..]].concat()).into_owned()
}

pub fn enter(shell: &mut Shell, name: &[u8], physical: bool) -> Outcome {
    let resolve = |path: PathBuf| -> io::Result<PathBuf> {
        shell.root.metadata(&path)?;
        let path = if physical { shell.root.canonicalize(path)? } else { tidy(&path) };
        if shell.root.metadata(&path)?.is_dir() { Ok(path) } else { Err(Errno::NOTDIR.into()) }
    };
    match resolve(shell.path(if name.is_empty() { b"." } else { name })) {
        Ok(path) => {
            shell.set("PWD", guest_bytes(&path))?;
            let old = std::mem::replace(&mut shell.cwd, path);
            shell.set("OLDPWD", guest_bytes(&old)).map(|()| 0)
        }
        Err(error) => {
            shell.explain_path(name, &error);
            shell.fail(1, format_args!("cd: {}: {}", lossy(name), reason(&error)))
        }
    }
}

pub fn cd(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+L P")?;
    let (variable, prints) = match &flags.operands[..] {
        [] => ("HOME", false),
        [dash] if dash == b"-" => ("OLDPWD", true),
        [name] => return enter(shell, name, flags.has("P")),
        _ => return shell.fail(1, "cd: too many arguments"),
    };
    let Some(name) = shell.variables.text(variable).map(<[u8]>::to_vec) else {
        return shell.fail(1, format_args!("cd: {variable} not set"));
    };
    match enter(shell, &name, flags.has("P"))? {
        0 if prints => shell.print_line(name),
        status => Ok(status),
    }
}

pub fn pwd(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let physical = shell
        .flags(words, "L P")?
        .has("P")
        .then(|| shell.root.canonicalize(&shell.cwd).ok())
        .flatten();
    shell.print_line(guest_bytes(physical.as_ref().unwrap_or(&shell.cwd)))
}

pub fn stack(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let here = shell.cwd.clone();
    match (&words[0][..], &shell.flags(words, "")?.operands[..]) {
        (b"pushd", [name]) if !name.starts_with(b"+") => match enter(shell, name, false)? {
            0 => shell.script.directories.push(here),
            status => return Ok(status),
        },
        (b"popd", []) => {
            let Some(top) = shell.script.directories.pop() else {
                return shell.fail(1, "popd: directory stack empty");
            };
            if enter(shell, &guest_bytes(&top), false)? != 0 {
                return Ok(1);
            }
        }
        (b"dirs", []) => {}
        _ => return Err(shell.refuse("rotating the directory stack")),
    }
    let all = std::iter::once(&shell.cwd).chain(shell.script.directories.iter().rev());
    shell.print_line(all.map(guest_bytes).collect::<Vec<_>>().join(&b' '))
}
