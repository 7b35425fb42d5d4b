//! `trap`, and running what it sets.

use std::collections::BTreeMap;

use crate::platform::Handler;
use crate::shell::{Flow, Outcome, Shell};
use crate::syntax::escapes::single_quoted;
use crate::{Bytes, number};

#[derive(Clone, Default)]
pub struct Traps {
    actions: BTreeMap<&'static str, Bytes>,
    handlers: BTreeMap<&'static str, Handler>,
}

impl Traps {
    pub fn catches_signals(&self) -> bool {
        !self.handlers.is_empty()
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
        operands if operands.is_empty() || flags.has("p") => {
            return shell.script.traps.actions.iter().try_fold(0, |_, (name, action)| {
                let prefix =
                    if shell.script.traps.handlers.contains_key(name) { " SIG" } else { " " };
                shell.print_line(
                    [b"trap -- ", &single_quoted(action)[..], prefix.as_bytes(), name.as_bytes()]
                        .concat(),
                )
            });
        }
        [action, conditions @ ..] if !conditions.is_empty() && number::<u8>(action).is_none() => {
            ((action != b"-").then_some(action), conditions)
        }
        conditions => (None, conditions),
    };
    for condition in conditions {
        let name = match &condition.to_ascii_uppercase()[..] {
            b"0" | b"EXIT" => "EXIT",
            b"ERR" => "ERR",
            b"RETURN" => "RETURN",
            other => install(shell, other)?,
        };
        match action {
            Some(action) => shell.script.traps.actions.insert(name, action.clone()),
            None => shell.script.traps.actions.remove(name),
        };
    }
    shell.script.traps.update_handlers();
    Ok(0)
}

fn install(shell: &mut Shell, word: &[u8]) -> Outcome<&'static str> {
    let (name, signal) = super::jobs::signal(shell, word)?;
    if !shell.script.traps.handlers.contains_key(name)
        && let Some(handler) = shell.obtain(Handler::install(signal))?
    {
        shell.script.traps.handlers.insert(name, handler);
    }
    Ok(name)
}

impl Shell {
    /// As in a subshell, where only ignored signals stay so.
    pub fn reset_traps(&mut self) {
        let keeps_error = self.option("errtrace");
        self.script
            .traps
            .actions
            .retain(|name, action| action.is_empty() || (keeps_error && *name == "ERR"));
        self.script.traps.update_handlers();
    }

    fn run_trap(&mut self, name: &'static str) -> Outcome<()> {
        // It is out of the table while it runs, so that it does not set itself off.
        let Some(action) = self.script.traps.actions.remove(name) else { return Ok(()) };
        let status = self.script.status;
        let outcome = self.run_lines(&action, self.script.line);
        self.script.traps.actions.entry(name).or_insert(action);
        self.script.status = status;
        outcome.map(drop)
    }

    pub fn run_error_trap(&mut self) -> Outcome<()> {
        self.run_trap("ERR")
    }

    pub fn run_signal_traps(&mut self) -> Outcome<()> {
        let arrived =
            self.script.traps.handlers.iter().filter(|(_, handler)| handler.take_arrival());
        let names: Vec<_> = arrived.map(|(name, _)| *name).collect();
        names.into_iter().try_for_each(|name| self.run_trap(name))
    }

    pub fn run_exit_trap(&mut self, status: i32, was_refused: bool) -> i32 {
        self.script.status = status;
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
        let hidden = if self.option("errtrace") { &["RETURN"][..] } else { &["RETURN", "ERR"] };
        let outer: Vec<_> =
            hidden.iter().filter_map(|name| self.script.traps.actions.remove_entry(name)).collect();
        let outcome = run(self);
        let trapped = self.run_trap("RETURN");
        for (name, action) in outer {
            self.script.traps.actions.entry(name).or_insert(action);
        }
        trapped.and(outcome)
    }
}
