//! `trap`.

use crate::flow::Outcome;
use crate::platform::SIGNALS;
use crate::shell::Shell;
use crate::syntax::escapes::plainly_quoted;
use crate::traps::Traps;
use crate::{Bytes, number};

pub fn trap(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+p")?;
    let (action, conditions) = match &flags.operands[..] {
        operands if operands.is_empty() || flags.has("p") => return list(shell, operands),
        [action, conditions @ ..] if !conditions.is_empty() && number::<u8>(action).is_none() => {
            ((action != b"-").then_some(action), conditions)
        }
        conditions => (None, conditions),
    };
    shell.script.traps.inherited = None;
    for word in conditions {
        let name = condition(shell, word)?;
        if shell.script.traps.ignored_from_start.contains(name) {
            continue;
        }
        shell.script.traps.catch(name);
        match action {
            Some(action) => shell.script.traps.actions.insert(name, action.clone()),
            None => shell.script.traps.actions.remove(name),
        };
    }
    shell.script.traps.update_handlers();
    Ok(0)
}

/// As `trap '' NAME`, for a program that has a process of its own.
pub fn ignore(shell: &mut Shell, name: &'static str) {
    shell.script.traps.catch(name);
    shell.script.traps.actions.insert(name, Bytes::new());
    shell.script.traps.update_handlers();
}

fn condition(shell: &Shell, word: &[u8]) -> Outcome<&'static str> {
    Ok(match &word.to_ascii_uppercase()[..] {
        b"0" | b"EXIT" => "EXIT",
        b"ERR" => "ERR",
        b"RETURN" => "RETURN",
        other => super::jobs::named_signal(shell, other)?.0,
    })
}

fn list(shell: &Shell, words: &[Bytes]) -> Outcome {
    let mut signals = SIGNALS;
    signals.sort_by_key(|(_, number)| *number);
    let names = match words {
        [] => Ok([&["EXIT"][..], &signals.map(|(name, _)| name), &["ERR", "RETURN"]].concat()),
        _ => words.iter().map(|word| condition(shell, word)).collect(),
    };
    let Traps { actions, inherited, .. } = &shell.script.traps;
    names?.into_iter().try_fold(0, |status, name| {
        let Some(action) = inherited.as_ref().unwrap_or(actions).get(name) else {
            return Ok(status);
        };
        let prefix = if signals.iter().any(|(signal, _)| *signal == name) { " SIG" } else { " " };
        shell.print_line(
            [b"trap -- ", &plainly_quoted(action)[..], prefix.as_bytes(), name.as_bytes()].concat(),
        )
    })
}
