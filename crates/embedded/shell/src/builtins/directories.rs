//! The working directory.

use std::io;
use std::path::{Path, PathBuf};

use runward_workspace::{Errno, guest_bytes, guest_join, guest_path};

use crate::flow::Outcome;
use crate::shell::Shell;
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

/// For a name that the script gave.
fn search_and_enter(shell: &mut Shell, name: &[u8], physical: bool) -> Outcome {
    let is_searched = !matches!(name.split(|byte| *byte == b'/').next(), Some(b"" | b"." | b".."));
    shell.refuse_if(
        is_searched && shell.variables.text("CDPATH").is_some_and(|places| !places.is_empty()),
        "`cd` to a relative name while `CDPATH` is set",
    )?;
    enter(shell, name, physical)
}

pub fn find_directory(shell: &Shell, path: PathBuf) -> io::Result<PathBuf> {
    if shell.root.metadata(&path)?.is_dir() {
        shell.root.canonicalize(path)
    } else {
        Err(Errno::NOTDIR.into())
    }
}

fn enter(shell: &mut Shell, name: &[u8], physical: bool) -> Outcome {
    let name = if name.is_empty() { b"." } else { name };
    // Bash checks what precedes each `..`, and where the path as text leads nowhere it follows the links. A directory
    // that was removed can still be left by its `..`.
    let as_text = guest_join(&shell.logical_cwd, guest_path(name));
    let is_directory =
        |path: &Path| shell.root.metadata(tidy(path)).is_ok_and(|found| found.is_dir());
    let is_passable = |path: &Path| {
        is_directory(path) || (path != as_text && shell.logical_cwd.starts_with(tidy(path)))
    };
    let logical = (!physical && as_text.ancestors().all(is_passable)).then(|| tidy(&as_text));
    match find_directory(shell, logical.clone().unwrap_or_else(|| shell.path(name))) {
        Ok(path) => {
            let old = shell.variables.text("PWD").map(<[u8]>::to_vec);
            let old = old.ok_or_else(|| shell.refuse("`cd` while `PWD` is unset"))?;
            shell.logical_cwd = logical.unwrap_or_else(|| path.clone());
            shell.set_cwd(path);
            let is_set = shell.set_named(b"OLDPWD", old)?
                & shell.set_named(b"PWD", guest_bytes(&shell.logical_cwd).into())?;
            Ok((!is_set).into())
        }
        Err(error) => {
            shell.explain_path(name, &error);
            shell.fail(1, format_args!("cd: {}: {}", lossy(name), reason(&error)))
        }
    }
}

pub fn cd(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+L P")?;
    let physical = flags.choice(&["L", "P"]) == "P";
    if physical {
        shell.refuse_climbing(&flags.operands)?;
    }
    let (variable, prints) = match &flags.operands[..] {
        [] => ("HOME", false),
        [dash] if dash == b"-" => ("OLDPWD", true),
        [name] => return search_and_enter(shell, name, physical),
        _ => return shell.fail(1, "cd: too many arguments"),
    };
    let Some(name) = shell.variables.text(variable).map(<[u8]>::to_vec) else {
        return shell.fail(1, format_args!("cd: {variable} not set"));
    };
    match enter(shell, &name, physical)? {
        0 if prints => shell.print_line(name),
        status => Ok(status),
    }
}

pub fn pwd(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let is_physical = shell.flags(words, "+L P")?.choice(&["L", "P"]) == "P";
    if !is_physical {
        return shell.print_line(guest_bytes(&shell.logical_cwd));
    }
    let resolve = |path: &PathBuf| find_directory(shell, path.clone());
    match resolve(&shell.logical_cwd).or_else(|_| resolve(&shell.cwd)) {
        Ok(path) => shell.print_line(guest_bytes(&path)),
        Err(error) => shell.fail(1, format_args!("pwd: {}", reason(&error))),
    }
}

pub fn stack(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let here = shell.logical_cwd.clone();
    match (&words[0][..], &shell.flags(words, "")?.operands[..]) {
        (b"pushd", [name]) if !name.starts_with(b"+") && name != b"-" => {
            match search_and_enter(shell, name, false)? {
                0 => shell.script.directories.push(here),
                status => return Ok(status),
            }
        }
        (b"popd", []) => {
            let Some(top) = shell.script.directories.last().cloned() else {
                return shell.fail(1, "popd: directory stack empty");
            };
            if enter(shell, &guest_bytes(&top), false)? != 0 {
                return Ok(1);
            }
            shell.script.directories.pop();
        }
        (b"dirs", []) => {}
        _ => return Err(shell.refuse(format_args!("these operands of `{}`", lossy(&words[0])))),
    }
    let home = shell.variables.text("HOME").filter(|home| home.len() > 1);
    let shorten = |path: Bytes| match home.and_then(|home| path.strip_prefix(home)) {
        Some(rest @ ([] | [b'/', ..])) => [b"~", rest].concat(),
        _ => path,
    };
    shell.print_line(shell.directory_stack().map(shorten).collect::<Vec<_>>().join(&b' '))
}
