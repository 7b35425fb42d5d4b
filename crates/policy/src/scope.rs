//! What is known of a shell's state at one point of its text.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use runward_shell_syntax::Command;

use crate::places::{HOME, Places};
use crate::words::{Arg, is_name, operands};

/// A scope is copied at each branch, so it stays small. What does not fit is unknown.
const MAX_VARIABLES: usize = 64;
const MAX_FUNCTIONS: usize = 128;
const MAX_NAME_BYTES: usize = 256;
const MAX_VALUE_BYTES: usize = 4096;

/// The most memory that a scope needs to remember `value`.
pub(crate) fn stored_bytes(value: &Arg) -> usize {
    value.text.len().min(MAX_VALUE_BYTES)
}

/// Text that is known to reach a command's stdin. Many commands may share it; it is read once.
pub(crate) struct Input {
    pub text: String,
    pub judged_as_script: Cell<bool>,
    pub drops_data: OnceCell<bool>,
}

pub(crate) type Stream = Option<Rc<Input>>;

pub(crate) fn stream(text: impl Into<String>) -> Stream {
    let text = text.into();
    Some(Rc::new(Input { text, judged_as_script: Cell::new(false), drops_data: OnceCell::new() }))
}

#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub places: Places,
    pub stdin: Stream,
    /// `$1` onwards.
    pub positional: Option<Rc<[Arg]>>,
    /// `set -e` is on and applies here.
    pub exits_on_error: bool,
    variables: Rc<BTreeMap<Rc<str>, Rc<str>>>,
    functions: Rc<BTreeMap<Rc<str>, Arc<Command>>>,
}

impl Scope {
    pub fn new(places: Places, stdin: Stream) -> Self {
        let variables = Rc::new([("HOME".into(), HOME.into())].into());
        Self { places, stdin, variables, ..Self::default() }
    }

    /// The scope of a shell that this one starts.
    pub fn child(&self) -> Self {
        let mut child = Self::new(self.places.clone(), self.stdin.clone());
        if self.value("HOME") != Some(HOME) {
            child.forget("HOME");
        }
        child
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        if let Some(value) = self.variables.get(name) {
            return Some(value);
        }
        match name {
            "PWD" => self.places.certain()?.to_str(),
            _ => {
                let index = name.parse::<usize>().ok()?.checked_sub(1)?;
                let arg = self.positional.as_ref()?.get(index)?;
                (!arg.dynamic).then_some(&arg.text)
            }
        }
    }

    pub fn assign(&mut self, name: &str, value: &Arg) {
        let fits = name.len() <= MAX_NAME_BYTES
            && value.text.len() <= MAX_VALUE_BYTES
            && self.variables.len() < MAX_VARIABLES;
        if value.dynamic || !fits {
            self.forget(name);
        } else {
            Rc::make_mut(&mut self.variables).insert(name.into(), value.text.as_str().into());
        }
    }

    pub fn forget(&mut self, name: &str) {
        if self.variables.contains_key(name) {
            Rc::make_mut(&mut self.variables).remove(name);
        }
    }

    /// Forgets all but the home directory.
    pub fn forget_variables(&mut self) {
        self.variables = self.child().variables;
    }

    pub fn function(&self, name: &str) -> Option<Arc<Command>> {
        self.functions.get(name).cloned()
    }

    /// False if the function does not fit.
    pub fn define(&mut self, name: &str, body: &Arc<Command>) -> bool {
        let has_room = self.functions.len() < MAX_FUNCTIONS || self.functions.contains_key(name);
        let fits = has_room && name.len() <= MAX_NAME_BYTES;
        if fits {
            Rc::make_mut(&mut self.functions).insert(name.into(), Arc::clone(body));
        }
        fits
    }

    /// Keeps what holds whether this scope's path was taken or `other`'s.
    pub fn merge(&mut self, other: Self) {
        if self.places.is_empty() {
            *self = other;
        } else if !other.places.is_empty() {
            if !Rc::ptr_eq(&self.variables, &other.variables) {
                Rc::make_mut(&mut self.variables)
                    .retain(|name, value| other.variables.get(name) == Some(value));
            }
            if !Rc::ptr_eq(&self.functions, &other.functions) {
                Rc::make_mut(&mut self.functions).retain(|name, body| {
                    other.functions.get(name).is_some_and(|other| Arc::ptr_eq(body, other))
                });
            }
            if !self.has_same_arguments(&other) {
                self.positional = None;
            }
            self.exits_on_error &= other.exits_on_error;
            self.places = std::mem::take(&mut self.places).or(other.places);
        }
    }

    pub fn knows_the_same(&self, other: &Self) -> bool {
        self.places == other.places
            && self.variables == other.variables
            && self.has_same_arguments(other)
    }

    fn has_same_arguments(&self, other: &Self) -> bool {
        self.positional.as_ref().map(Rc::as_ptr) == other.positional.as_ref().map(Rc::as_ptr)
    }

    /// Applies a builtin that changes variables or options.
    pub fn apply(&mut self, builtin: &str, args: &[Arg]) {
        match builtin {
            "export" | "readonly" | "declare" | "typeset" | "local" => self.declare(builtin, args),
            "read" | "unset" | "mapfile" | "readarray" | "getopts" => {
                args.iter().for_each(|arg| self.forget(&arg.text));
            }
            "printf" if args.len() > 1 && args[0].text == "-v" => self.forget(&args[1].text),
            "source" | "." => self.forget_variables(),
            "shift" => self.positional = None,
            "set" => self.set(args),
            _ => {}
        }
    }

    fn declare(&mut self, builtin: &str, args: &[Arg]) {
        let words = operands(args, &[]);
        // Attributes change the value, and a local ends with its function.
        let is_plain = words.len() == args.len() && matches!(builtin, "export" | "readonly");
        for word in words {
            match word.text.split_once('=') {
                Some((name, value)) if is_plain && is_name(name) => {
                    self.assign(name, &Arg { text: value.into(), dynamic: word.dynamic });
                }
                Some((name, _)) => self.forget(name.split(['+', '[']).next().unwrap_or(name)),
                None if is_plain => {}
                None => self.forget(&word.text),
            }
        }
    }

    fn set(&mut self, args: &[Arg]) {
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            if arg.text == "--" || !arg.text.starts_with(['-', '+']) {
                self.positional = None;
                return;
            }
            let option = if arg.text.ends_with('o') { args.next() } else { None };
            if arg.text.contains('e') || option.is_some_and(|option| option.text == "errexit") {
                self.exits_on_error = arg.text.starts_with('-');
            }
        }
    }
}
