//! Variables and functions as `declare -p` and `set` print them.

use crate::flow::Outcome;
use crate::shell::Shell;
use crate::stream::Stream;
use crate::syntax::escapes::{double_quoted, needs_quotes};
use crate::syntax::is_name;
use crate::variables::{FIRST, Key, Variable};
use crate::{Bytes, lossy};

/// In the order in which they are printed.
pub const ATTRIBUTES: &str = "aAinrxlu";

fn elements(shell: &Shell, array: &Variable) -> Bytes {
    let unicode = shell.is_unicode();
    let element = |(key, value): (&Key, &Bytes)| {
        let key = key.text();
        let key = if needs_quotes(&key, unicode) || key == b"@" {
            double_quoted(&key, unicode)
        } else {
            key
        };
        [b"[", &key[..], b"]=", &double_quoted(value, unicode)].concat()
    };
    let elements: Vec<_> = array.entries().into_iter().map(element).collect();
    let end: &[u8] = if array.is('A') && !elements.is_empty() { b" )" } else { b")" };
    [b"(", &elements.join(&b' ')[..], end].concat()
}

fn print_declaration(shell: &Shell, name: &str, variable: &Variable) -> Outcome {
    let letters: String = ATTRIBUTES.chars().filter(|letter| variable.is(*letter)).collect();
    let mut line =
        format!("declare -{} {name}", if letters.is_empty() { "-" } else { &letters }).into_bytes();
    if variable.has_value {
        line.push(b'=');
        line.extend(match variable.items.get(&FIRST) {
            Some(value) if !variable.is_array() => double_quoted(value, shell.is_unicode()),
            _ => elements(shell, variable),
        });
    }
    shell.print_line(line)
}

/// Those that have one of the attributes, and are arrays if `a` or `A` is among these.
pub fn all(shell: &Shell, attributes: &str, only_local: bool) -> Outcome {
    let (kinds, others): (String, String) = attributes
        .chars()
        .filter(|letter| ATTRIBUTES.contains(*letter))
        .partition(|letter| "aA".contains(*letter));
    let is_wanted = |name: &str, found: &Variable| {
        kinds.chars().all(|kind| found.is(kind))
            && (others.is_empty() || others.chars().any(|letter| found.is(letter)))
            && (!only_local || shell.variables.scope_of(name) == shell.variables.function_scope())
    };
    let mut wanted =
        shell.variables.visible().into_iter().filter(|(name, found)| is_wanted(name, found));
    wanted.try_fold(0, |_, (name, found)| print_declaration(shell, name, found))
}

pub fn named(shell: &Shell, names: &[Bytes], only_local: bool) -> Outcome {
    names.iter().map(|name| lossy(name)).try_fold(0, |status, name| {
        let is_in_scope =
            !only_local || shell.variables.scope_of(&name) == shell.variables.function_scope();
        match shell.look_up_own(&name)?.filter(|_| is_in_scope && is_name(name.as_bytes())) {
            Some(variable) => Ok(status | print_declaration(shell, &name, &variable)?),
            None => shell.fail(1, format_args!("declare: {name}: not found")),
        }
    })
}

/// `set` alone.
pub fn assignments(shell: &Shell) -> Outcome {
    if !shell.script.functions.is_empty() {
        return definition(shell);
    }
    shell.variables.visible().into_iter().filter(|(_, found)| found.has_value).try_fold(
        0,
        |_, (name, found)| {
            let value = match found.items.get(&FIRST) {
                Some(value) if !found.is_array() => shell.shown(value),
                _ => elements(shell, found),
            };
            shell.print_line([name.as_bytes(), b"=", &value].concat())
        },
    )
}

/// A function's text is not kept, so it can be printed only where nobody reads it.
pub fn definition(shell: &Shell) -> Outcome {
    if matches!(shell.stream(1), Stream::Null) {
        Ok(0)
    } else {
        Err(shell.refuse("printing a function's definition"))
    }
}

/// `declare -F`, or with `with_text` `declare -f`.
pub fn functions(shell: &Shell, names: &[Bytes], with_text: bool) -> Outcome {
    let (functions, exported) = (&shell.script.functions, &shell.script.exported_functions);
    let known: Vec<_> = match names {
        [] => functions.keys().collect(),
        _ => names.iter().filter(|name| functions.contains_key(*name)).collect(),
    };
    for name in &known {
        match (with_text, names, exported.contains(*name)) {
            (true, ..) => definition(shell),
            (_, [], true) => shell.print_line([b"declare -fx ", &name[..]].concat()),
            (_, [], false) => shell.print_line([b"declare -f ", &name[..]].concat()),
            _ => shell.print_line(name),
        }?;
    }
    Ok((known.len() < names.len()).into())
}
