//! The last command of a process. A program there takes the process over, so that `kill $!` reaches it.

use std::mem::{replace, take};

use super::exit::WayOut;
use crate::Bytes;
use crate::flow::{Flow, Outcome};
use crate::shell::Shell;
use crate::syntax::{Argument, Command, Item, Kind, Pipeline, Redirect, plain};
use crate::variables::{Scope, Variables};

/// What a command is to its process.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Inner,
    /// The last of a subshell's list, or of `bash -c`.
    Tail,
    /// All that a subshell does.
    Only,
    /// A stage of a pipeline, or a job.
    Stage,
}

impl Role {
    /// The process was made for the command, so it need not keep anything or fork again.
    pub fn has_process(self) -> bool {
        matches!(self, Self::Only | Self::Stage)
    }
}

fn only_command(item: &Item) -> Option<&Command> {
    match (&item.first, &item.rest[..]) {
        (Pipeline { negated: false, timed: false, commands }, []) if commands.len() == 1 => {
            commands.first()
        }
        _ => None,
    }
}

impl Shell {
    pub(super) fn run_subshell(&mut self, list: &[Item], way_out: WayOut) -> Outcome {
        self.script.way_out = way_out;
        self.script.subshell_level = self.script.subshell_level.map(|level| level + 1);
        if let [Item { first: Pipeline { negated: true, commands, .. }, rest, .. }] = list
            && rest.is_empty()
        {
            let runs_list = |name: &[u8]| {
                matches!(name, b"eval" | b"." | b"source")
                    || self.script.functions.contains_key(name)
            };
            let is_compound = commands.iter().any(|command| match &command.kind {
                Kind::Simple { arguments, .. } => {
                    matches!(arguments.first(), Some(Argument::Word(name)) if plain(name).is_none_or(runs_list))
                }
                kind => !matches!(kind, Kind::Condition(_) | Kind::Arithmetic(_)),
            });
            self.refuse_if(
                self.script.traps.catches_errors() || (is_compound && self.exits_on_error()),
                "`( ! … )` with an inherited `ERR` trap, or around a list under `set -e`",
            )?;
        }
        let only = match list {
            [item] if !item.background => only_command(item),
            _ => None,
        };
        let (is_string, has_trap) =
            (self.script.way_out.strings > 0, self.script.traps.catches_errors());
        // Work is left if an `ERR` trap may run, or a string has a redirection to undo before the `EXIT` trap.
        let leaves_work = |command: &&Command| match command.kind {
            Kind::Subshell(_) => is_string && has_trap,
            Kind::Simple { .. } => has_trap,
            _ => is_string || has_trap,
        };
        match only.filter(|command| !leaves_work(command)) {
            Some(command) => self.run_command(command, Role::Only),
            None => self.run_items(list, Role::Tail),
        }
    }

    pub(super) fn run_job(&mut self, item: &Item) -> Outcome {
        if let Some(command) = only_command(item) {
            return self.run_command(command, Role::Stage);
        }
        if !item.rest.is_empty() {
            self.script.way_out = WayOut::of_subshell();
        }
        self.run_item(item, Role::Inner)
    }

    pub(super) fn run_compound_stage(
        &mut self,
        kind: &Kind,
        redirects: &[Redirect],
    ) -> Outcome<Option<i32>> {
        self.script.way_out = WayOut::of_subshell();
        let status = self.redirected(redirects, true, |shell| shell.run_compound(kind))?;
        // Bash would not run it.
        let has_trap = self.script.traps.actions.contains_key("EXIT");
        self.refuse_if(
            has_trap && !matches!(kind, Kind::Group(_) | Kind::Subshell(_)),
            "an `EXIT` trap that is set in a piped or background loop, `if` or `case`",
        )?;
        Ok(status)
    }

    /// For `exec`. The first shell forks instead, since it has yet to report to the session.
    pub fn replace_with(&mut self, words: &[Bytes]) -> Outcome {
        if self.processes.depth == 0 {
            return self.run_program(words, false);
        }
        // The commands around this one still unwind, so they keep a shell that holds nothing.
        self.saved_descriptors.iter_mut().for_each(|saved| saved.clear());
        let emptied = vec![Scope::default(); self.variables.scopes.len()];
        let variables = Variables { scopes: replace(&mut self.variables.scopes, emptied) };
        let descriptors = take(&mut self.descriptors);
        let mut program = Self { variables, descriptors, ..self.clone() };
        program.processes.stragglers.clear();
        let mut outcome = Ok(0);
        let status = program.run_to_end(|program| {
            outcome = program.run_program(words, true);
            outcome
        });
        if outcome == Err(Flow::Refused) { outcome } else { Ok(status) }
    }
}
