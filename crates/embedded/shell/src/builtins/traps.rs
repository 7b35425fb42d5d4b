//! `trap`, and running what it sets.

use std::collections::BTreeMap;

use crate::platform::{Handler, SIGNALS, Signal};
use crate::shell::{Flow, Outcome, Shell};
use crate::syntax::escapes::plainly_quoted;
use crate::{Bytes, number};

#[derive(Clone, Default)]
pub struct Traps {
    actions: BTreeMap<&'static str, Bytes>,
    handlers: BTreeMap<&'static str, Handler>,
    /// A subshell lists its parent's traps until it sets one.
    inherited: Option<BTreeMap<&'static str, Bytes>>,
    /// The trap that is running, and the status before it.
    running: Option<(&'static str, i32)>,
}

impl Traps {
    pub fn catches_signals(&self) -> bool {
        !self.handlers.is_empty()
    }

    pub fn catches_errors(&self) -> bool {
        self.actions.contains_key("ERR")
    }

    pub fn parent_catches_exit(&self) -> bool {
        self.inherited.as_ref().is_some_and(|actions| actions.contains_key("EXIT"))
    }

    /// For a bare `exit` in the `EXIT` trap.
    pub fn status_to_leave_with(&self, is_exit: bool) -> Option<i32> {
        self.running.filter(|(name, _)| is_exit && *name == "EXIT").map(|(_, status)| status)
    }

    fn update_handlers(&self) {
        for (name, handler) in &self.handlers {
            handler.set_default(!self.actions.contains_key(name));
        }
    }
}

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
        install(shell, name)?;
        match action {
            Some(action) => shell.script.traps.actions.insert(name, action.clone()),
            None => shell.script.traps.actions.remove(name),
        };
    }
    shell.script.traps.update_handlers();
    Ok(0)
}

fn condition(shell: &Shell, word: &[u8]) -> Outcome<&'static str> {
    Ok(match &word.to_ascii_uppercase()[..] {
        b"0" | b"EXIT" => "EXIT",
        b"ERR" => "ERR",
        b"RETURN" => "RETURN",
        other => super::jobs::signal(shell, other)?.0,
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

fn install(shell: &mut Shell, name: &'static str) -> Outcome<()> {
    let Some((_, signal)) = SIGNALS.into_iter().find(|(signal, _)| *signal == name) else {
        return Ok(());
    };
    if !shell.script.traps.handlers.contains_key(name)
        && let Some(handler) = shell.obtain(Handler::install(signal))?
    {
        shell.script.traps.handlers.insert(name, handler);
    }
    Ok(())
}

impl Shell {
    /// As in a subshell, where only ignored signals stay so.
    pub fn reset_traps(&mut self) {
        let (keeps_error, keeps_return) = (self.option("errtrace"), self.option("functrace"));
        let traps = &mut self.script.traps;
        traps.inherited.get_or_insert_with(|| traps.actions.clone());
        traps.running = None;
        traps.actions.retain(|name, action| {
            action.is_empty()
                || (keeps_error && *name == "ERR")
                || (keeps_return && *name == "RETURN")
        });
        self.script.traps.update_handlers();
    }

    pub fn run_trap(&mut self, name: &'static str) -> Outcome<()> {
        let traps = &self.script.traps;
        let is_running = traps.running.is_some_and(|(running, _)| running == name);
        let Some(action) = traps.actions.get(name).filter(|_| !is_running).cloned() else {
            return Ok(());
        };
        let (status, line) = (self.script.status, self.script.line);
        let kept = ["PIPESTATUS", "_"].map(|name| (name, self.variables.own_entry(name).clone()));
        let outer = self.script.traps.running.replace((name, status));
        let outcome =
            self.run_lines(&action, if matches!(name, "ERR" | "RETURN") { line } else { 1 });
        // Bash has one place for that status, whichever trap ran last.
        self.script.traps.running = outer.map(|(name, _)| (name, status));
        if outcome.is_ok() {
            kept.into_iter()
                .for_each(|(name, variable)| *self.variables.own_entry(name) = variable);
        }
        (self.script.status, self.script.line) = (status, line);
        outcome.map(drop)
    }

    /// Returns a signal that had arrived, and was not ignored.
    pub fn run_signal_traps(&mut self) -> Outcome<Option<Signal>> {
        let arrived =
            self.script.traps.handlers.iter().filter(|(_, handler)| handler.take_arrival());
        let names: Vec<_> = arrived.map(|(name, _)| *name).collect();
        let is_heeded = |name: &str| {
            names.contains(&name)
                && self.script.traps.actions.get(name).is_some_and(|action| !action.is_empty())
        };
        let heeded =
            SIGNALS.into_iter().find(|(name, _)| is_heeded(name)).map(|(_, signal)| signal);
        names.into_iter().try_for_each(|name| self.run_trap(name)).map(|()| heeded)
    }

    /// The `EXIT` trap runs where the shell exits, with the locals and redirections of that place. Only `set -e` leaves
    /// the functions first.
    pub fn exit_here(&mut self, outcome: Outcome) -> Outcome {
        let traps = &self.script.traps;
        match outcome {
            Err(Flow::Exit(status))
                if !self.script.is_ending_on_error
                    && traps.running.is_none_or(|(name, _)| name != "EXIT") =>
            {
                let status = self.run_exit_trap(status, false);
                self.script.traps.actions.remove("EXIT");
                Err(Flow::Exit(status))
            }
            _ => outcome,
        }
    }

    pub fn run_exit_trap(&mut self, status: i32, was_refused: bool) -> i32 {
        (self.script.status, self.script.tested) = (status, 0);
        if was_refused {
            self.processes.forget_refusals();
        }
        match self.run_trap("EXIT") {
            Err(Flow::Exit(status)) if !was_refused => status,
            Err(Flow::Refused) => crate::shell::REFUSED,
            _ => status,
        }
    }

    /// A function does not see its caller's `ERR` and `RETURN` traps.
    pub fn with_function_traps(&mut self, run: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let hidden = [("ERR", "errtrace"), ("RETURN", "functrace")]
            .map(|(name, option)| (name, self.option(option)));
        let outer: Vec<_> = hidden
            .iter()
            .filter(|(_, is_seen)| !is_seen)
            .filter_map(|(name, _)| self.script.traps.actions.remove_entry(name))
            .collect();
        let outcome = run(self);
        let trapped = if matches!(outcome, Ok(_) | Err(Flow::Return(_))) {
            self.run_trap("RETURN")
        } else {
            Ok(())
        };
        for (name, action) in outer {
            self.script.traps.actions.entry(name).or_insert(action);
        }
        trapped.and(outcome)
    }
}
