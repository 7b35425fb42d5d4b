//! Builtins that tell what a name stands for.

use crate::flow::Outcome;
use crate::shell::Shell;
use crate::syntax::escapes::plainly_quoted;
use crate::variables::Variable;
use crate::{Bytes, lossy};

const KEYWORDS: &str = "if then else elif fi for in while until do done case esac select coproc function time ! { } [[ ]]";

#[derive(Clone, Copy)]
enum Style {
    Sentence,
    Kind,
    Path,
    /// `command -v`
    Name,
}

/// Each kind of thing that a name is, in the order in which it would run, and the end of a sentence about it.
fn meanings(shell: &Shell, name: &[u8]) -> impl Iterator<Item = (&'static str, Bytes)> {
    let own = [
        (
            KEYWORDS.split(' ').any(|keyword| keyword.as_bytes() == name),
            "keyword",
            "a shell keyword",
        ),
        (shell.script.functions.contains_key(name), "function", "a function"),
        (super::find(&lossy(name)).is_some(), "builtin", "a shell builtin"),
    ];
    let own =
        own.into_iter().filter(|(holds, ..)| *holds).map(|(_, kind, what)| (kind, what.into()));
    own.chain(shell.locate(name).map(|path| ("file", path)))
}

/// False if the name has no meaning of the kinds that are wanted.
fn tell(
    shell: &Shell,
    name: &[u8],
    style: Style,
    is_wanted: impl Fn(&str) -> bool,
    most: usize,
) -> Outcome<bool> {
    let found: Vec<_> =
        meanings(shell, name).filter(|(kind, _)| is_wanted(kind)).take(most).collect();
    // Bash then names the file that could not be run.
    shell.refuse_if(
        found.iter().all(|(kind, _)| *kind == "file")
            && shell.locate(name).next().is_none()
            && shell.file_on_path(name).is_some(),
        "describing a file on `PATH` that is not executable",
    )?;
    for (kind, what) in &found {
        match (style, *kind) {
            (Style::Sentence, "function") => super::listing::definition(shell),
            (Style::Sentence, "file")
                if most == 1
                    && let Some(path) = shell.hashed_path(name) =>
            {
                shell.print_line([name, b" is hashed (", path, b")"].concat())
            }
            (Style::Sentence, _) => shell.print_line([name, b" is ", what].concat()),
            (Style::Kind, _) => shell.print_line(kind),
            (_, "file") => shell.print_line(what),
            (Style::Name, _) => shell.print_line(name),
            (Style::Path, _) => Ok(0),
        }?;
    }
    if found.is_empty() && matches!(style, Style::Sentence) {
        shell.complain(format_args!("{}: not found", lossy(name)));
    }
    Ok(!found.is_empty())
}

pub fn describe(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+a f t p P")?;
    let style = match flags.choice(&["t", "p", "P"]) {
        "" => Style::Sentence,
        "t" => Style::Kind,
        _ => Style::Path,
    };
    let is_wanted = |kind: &str| {
        if flags.has("P") { kind == "file" } else { kind != "function" || !flags.has("f") }
    };
    let most = if flags.has("a") { usize::MAX } else { 1 };
    flags.operands.iter().try_fold(0, |status, name| {
        Ok(status | i32::from(!tell(shell, name, style, is_wanted, most)?))
    })
}

pub fn command(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let (flags, scopes) = (shell.flags(words, "+p v V")?, shell.variables.scopes.len());
    if flags.has("p") {
        shell.variables.scopes.push(Default::default());
        shell.variables.scopes[scopes]
            .variables
            .insert("PATH".into(), Variable::scalar(b"/bin:/usr/bin".into(), ""));
    }
    let outcome = match flags.choice(&["v", "V"]) {
        "" => shell.deeper(|shell| shell.run_builtin_or_program(&flags.operands, false)),
        flag => {
            flags.operands.iter().try_fold((!flags.operands.is_empty()).into(), |status, name| {
                shell.refuse_if(
                    flag == "V"
                        && shell.locate(name).next().is_some_and(|path| !path.starts_with(b"/")),
                    "`command -V` of a relative path",
                )?;
                let style = if flag == "v" { Style::Name } else { Style::Sentence };
                Ok(if tell(shell, name, style, |_| true, 1)? { 0 } else { status })
            })
        }
    };
    shell.variables.scopes.truncate(scopes);
    outcome
}

/// Scripts also use it to see whether a command exists.
pub fn hash(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+r")?;
    if !shell.option("hashall") {
        return shell.fail(1, "hash: hashing disabled");
    }
    shell.script.hashed.retain(|name, _| !flags.has("r") && !flags.operands.contains(name));
    for name in flags.operands.iter().filter(|name| !name.contains(&b'/')) {
        if meanings(shell, name).next().is_some_and(|(kind, _)| kind == "file") {
            let found = shell.programs(name).next();
            shell.remember(name, found.as_ref())?;
        }
    }
    let is_missing = |name: &&Bytes| {
        !name.contains(&b'/') && meanings(shell, name).all(|(kind, _)| kind == "keyword")
    };
    match flags.operands.iter().find(is_missing) {
        Some(name) => shell.fail(1, format_args!("hash: {}: not found", lossy(name))),
        None if flags.operands.is_empty() && !flags.has("r") => {
            Err(shell.refuse("listing with `hash`"))
        }
        None => Ok(0),
    }
}

pub fn alias(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let mut operands = shell.flags(words, "+")?.operands;
    if operands.is_empty() {
        operands.extend(shell.script.aliases.keys().cloned());
    }
    operands.iter().try_fold(0, |status, operand| {
        match operand.iter().position(|byte| *byte == b'=') {
            Some(end @ 1..)
                if operand[..end].iter().any(|byte| b" \t\n;&|()<>'\"`\\$/".contains(byte)) =>
            {
                shell.fail(
                    1,
                    format_args!("alias: `{}': invalid alias name", lossy(&operand[..end])),
                )
            }
            Some(end @ 1..) => {
                shell.script.aliases.insert(operand[..end].into(), operand[end + 1..].into());
                Ok(status)
            }
            _ => match shell.script.aliases.get(operand) {
                Some(text) => {
                    let start: &[u8] =
                        if operand.starts_with(b"-") { b"alias -- " } else { b"alias " };
                    Ok(status
                        | shell
                            .print_line([start, operand, b"=", &plainly_quoted(text)].concat())?)
                }
                None => shell.fail(1, format_args!("alias: {}: not found", lossy(operand))),
            },
        }
    })
}

pub fn unalias(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+a")?;
    if flags.has("a") {
        shell.script.aliases.clear();
        return Ok(0);
    }
    flags.operands.iter().try_fold(if flags.operands.is_empty() { 2 } else { 0 }, |status, name| {
        match shell.script.aliases.remove(name) {
            Some(_) => Ok(status),
            None => shell.fail(1, format_args!("unalias: {}: not found", lossy(name))),
        }
    })
}
