//! The traps that a shell has set.

use std::collections::{BTreeMap, BTreeSet};

use crate::Bytes;
use crate::platform::{self, Handler, SIGNALS};

#[derive(Clone, Default)]
pub struct Traps {
    pub actions: BTreeMap<&'static str, Bytes>,
    pub handlers: BTreeMap<&'static str, Handler>,
    /// Signals that were ignored when the shell started. No `trap` can change them.
    pub ignored_from_start: BTreeSet<&'static str>,
    /// A subshell lists its parent's traps until it sets one.
    pub inherited: Option<BTreeMap<&'static str, Bytes>>,
    /// The trap that is running, and the status before it.
    pub running: Option<(&'static str, i32)>,
}

impl Traps {
    /// For a new shell in this process, where ignored signals stay so.
    pub fn of_new_shell(mut self) -> Self {
        self.handlers.retain(|name, _| self.actions.get(name).is_some_and(Vec::is_empty));
        Self {
            actions: self.handlers.keys().map(|name| (*name, Bytes::new())).collect(),
            ignored_from_start: self.handlers.keys().copied().collect(),
            handlers: self.handlers,
            ..Self::default()
        }
    }

    pub fn catches_signals(&self) -> bool {
        !self.handlers.is_empty()
    }

    pub fn catches_exit(&self) -> bool {
        self.actions.get("EXIT").is_some_and(|action| !action.is_empty())
    }

    pub fn catches_errors(&self) -> bool {
        self.actions.contains_key("ERR")
    }

    /// Whether none is running or could run.
    pub fn are_idle(&self) -> bool {
        self.running.is_none() && self.actions.values().all(Vec::is_empty)
    }

    pub fn parent_catches_exit(&self) -> bool {
        self.inherited.as_ref().is_some_and(|actions| actions.contains_key("EXIT"))
    }

    /// For a bare `return` in any trap, and a bare `exit` in the `EXIT` trap.
    pub fn status_to_leave_with(&self, is_exit: bool) -> Option<i32> {
        self.running.filter(|(name, _)| !is_exit || *name == "EXIT").map(|(_, status)| status)
    }

    /// If `name` is a signal, it is caught until [`Self::update_handlers`] finds no action for it.
    pub fn catch(&mut self, name: &'static str) {
        let signal = SIGNALS.into_iter().find(|(signal, _)| *signal == name);
        let handler = signal.and_then(|(_, signal)| Handler::install(signal));
        self.handlers.extend(handler.map(|handler| (name, handler)));
    }

    pub fn update_handlers(&self) {
        platform::defer_death(self.catches_exit());
        for (name, handler) in &self.handlers {
            handler.set_default(!self.actions.contains_key(name));
        }
    }
}
