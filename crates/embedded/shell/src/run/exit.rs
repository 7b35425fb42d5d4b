//! Leaving a shell: how much is undone before its `EXIT` trap runs.
//!
//! Bash leaves by a jump, which passes over redirections and locals, so the trap runs with those of the place that
//! exits. Only text that bash runs from a string, as for `-c`, `eval` and `source`, catches the jump and cleans up, and
//! not while a function is running.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::flow::{Flow, Outcome, REFUSED};
use crate::platform::{self, Killed, Signal, deferrable_signals};
use crate::shell::Shell;

/// Refused, since bash follows no rule in which of its processes then run the trap.
pub const FAILED_EXPANSION_IN_STAGE: &str = "a failed expansion in a pipeline, with an `EXIT` trap";

/// What lies between the running command and the end of its shell.
#[derive(Clone, Default)]
pub struct WayOut {
    /// How many strings are being run.
    pub strings: usize,
    /// How many running functions and builtins have redirections.
    pub redirected_calls: usize,
    /// After `set -e`, only a subshell keeps its locals.
    pub is_subshell: bool,
    /// Set while the shell is leaving. An error under `set -e` has none, and runs the trap on the spot.
    pub cause: Option<Cause>,
    pub program: Option<RunningProgram>,
}

/// In bash it has a process of its own, so the shell never sees its assignments and redirections.
#[derive(Clone, Copy)]
pub struct RunningProgram {
    pub outer_scopes: usize,
    pub is_redirected: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    ExitBuiltin,
    /// `set -e`, after a command that failed.
    Failure,
    /// The same after a simple command, which first leaves the innermost redirected call.
    FailureInRedirectedCall,
    /// The same in a string inside a string. Only the inner one lets a function keep its state.
    FailureInNestedString,
}

impl WayOut {
    pub fn of_subshell() -> Self {
        Self { is_subshell: true, ..Self::default() }
    }
}

impl Shell {
    pub fn exit(&mut self, status: i32, cause: Cause) -> Outcome {
        self.script.way_out.cause = Some(cause);
        self.exit_here(Err(Flow::Exit(status)))
    }

    /// Runs the `EXIT` trap, if the shell is leaving and has undone all that bash would.
    pub fn exit_here(&mut self, outcome: Outcome) -> Outcome {
        let Err(Flow::Exit(status)) = outcome else { return outcome };
        let WayOut { strings, is_subshell, cause, .. } = self.script.way_out;
        let has_more_to_undo = match cause {
            None => false,
            Some(Cause::Failure) if strings > 1 => {
                return self.exit(status, Cause::FailureInNestedString);
            }
            Some(Cause::ExitBuiltin | Cause::Failure) => {
                strings > 0 && self.variables.function_scope().is_none()
            }
            Some(Cause::FailureInRedirectedCall) => true,
            Some(Cause::FailureInNestedString) => strings > 0,
        };
        if has_more_to_undo || self.script.traps.running.is_some_and(|(name, _)| name == "EXIT") {
            return outcome;
        }
        let drops_locals =
            cause.is_some_and(|cause| cause != Cause::ExitBuiltin) && (strings > 0 || !is_subshell);
        let scopes = &mut self.variables.scopes;
        let dropped = scopes.split_off(if drops_locals { 1 } else { scopes.len() });
        let outcome = self.exit_now(status);
        self.variables.scopes.extend(dropped);
        outcome
    }

    pub fn exit_now(&mut self, status: i32) -> Outcome {
        let status = self.run_exit_trap(status, false);
        self.script.traps.actions.remove("EXIT");
        Err(Flow::Exit(status))
    }

    /// After the redirections of a function or builtin have been undone.
    pub(super) fn leave_redirected_call(
        &mut self,
        outcome: Outcome<Option<i32>>,
    ) -> Outcome<Option<i32>> {
        match (outcome, self.script.way_out.cause) {
            (Err(Flow::Exit(status)), Some(Cause::FailureInRedirectedCall)) => {
                self.exit(status, Cause::Failure).map(Some)
            }
            _ => outcome,
        }
    }

    /// Does all the work of a shell or subshell, and gives its exit code after its `EXIT` trap.
    pub fn run_to_end(&mut self, work: impl FnOnce(&mut Self) -> Outcome) -> i32 {
        let ended = catch_unwind(AssertUnwindSafe(|| {
            platform::heed_signals();
            let outcome = work(self);
            self.finish(outcome)
        }));
        ended.unwrap_or_else(|payload| match payload.downcast_ref() {
            Some(Killed(signal)) => self.end_by_signal(*signal),
            None => self.finish(Err(self.refuse("this input (an internal error)"))),
        })
    }

    /// Returns only if the `EXIT` trap was refused.
    fn end_by_signal(&mut self, signal: Signal) -> i32 {
        if self.script.traps.catches_exit() && deferrable_signals().any(|it| it.1 == signal) {
            platform::forget_signal(signal);
            if let Some(program) = self.script.way_out.program.take() {
                self.variables.scopes.truncate(program.outer_scopes);
                if program.is_redirected {
                    self.undo_redirections();
                }
            }
            self.script.tested = 0;
            // A second signal cuts the trap short.
            let outcome = catch_unwind(AssertUnwindSafe(|| self.run_trap("EXIT")));
            if matches!(outcome, Ok(Err(Flow::Refused))) {
                return REFUSED;
            }
        }
        platform::die(signal)
    }

    fn finish(&mut self, outcome: Outcome) -> i32 {
        let status = match outcome {
            Ok(status) | Err(Flow::Exit(status) | Flow::Fatal(status) | Flow::Return(status)) => {
                status
            }
            Err(Flow::Break(_) | Flow::Continue(_)) => 0,
            Err(Flow::Abandon | Flow::AbandonAll) => 1,
            Err(Flow::Refused) => REFUSED,
        };
        let status = self.run_exit_trap(status, outcome == Err(Flow::Refused));
        self.drain_substitutions();
        status & 0xff
    }

    fn run_exit_trap(&mut self, status: i32, was_refused: bool) -> i32 {
        (self.script.status, self.script.tested) = (status, 0);
        platform::heed_signals();
        if was_refused {
            self.processes.forget_refusals();
        }
        match self.run_trap("EXIT") {
            Err(Flow::Exit(status) | Flow::Fatal(status)) if !was_refused => status,
            Err(Flow::Refused) => REFUSED,
            _ => status,
        }
    }
}
