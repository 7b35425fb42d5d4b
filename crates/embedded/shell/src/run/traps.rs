//! Running traps.

use crate::flow::{Flow, Outcome};
use crate::platform::{SIGNALS, Signal};
use crate::shell::Shell;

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
