//! Simple commands: what a name stands for, and running it.

use std::io::Read;
use std::sync::Arc;

use runward_workspace::MetadataExt;

use crate::platform::HAS_MODES;
use crate::shell::{Flow, Outcome, Shell};
use crate::syntax::escapes::single_quoted;
use crate::syntax::{Access, Argument, Assignment, Command, Redirect};
use crate::variables::{Scope, Setting, Value, Variable};
use crate::{Bytes, builtins, commands, lossy};

/// It gets its own name first.
pub type Builtin = fn(&mut Shell, &[Bytes]) -> Outcome;

/// `/bin/ls` is `ls`.
pub fn program_name(name: &[u8]) -> &[u8] {
    [&b"/bin/"[..], b"/usr/bin/", b"/usr/local/bin/"]
        .iter()
        .find_map(|directory| name.strip_prefix(*directory))
        .unwrap_or(name)
}

impl Shell {
    pub(super) fn run_simple(
        &mut self,
        assignments: &[Assignment],
        arguments: &[Argument],
        redirects: &[Redirect],
        is_last: bool,
    ) -> Outcome {
        self.script.substitution_status = None;
        let (mut words, mut settings) = (Vec::new(), Vec::new());
        for argument in arguments {
            match argument {
                Argument::Word(word) => words.extend(self.fields(word)?),
                Argument::Assignment(assignment) => settings.push(self.setting(assignment)?),
            }
        }
        let Some(last_word) = words.last() else {
            for assignment in assignments {
                let setting = self.setting(assignment)?;
                self.trace(&[], std::slice::from_ref(&setting));
                self.apply(setting)?;
            }
            let status = self.redirected(redirects, is_last, |shell| {
                Ok(shell.script.substitution_status.unwrap_or(0))
            })?;
            return Ok(status.unwrap_or(1));
        };
        self.trace(&words, &settings);
        let scopes = self.variables.scopes.len();
        self.variables.scopes.extend((!assignments.is_empty()).then(Scope::default));
        let outcome = assignments
            .iter()
            .try_for_each(|assignment| self.assign_for_command(assignment))
            .and_then(|()| {
                let lasting = is_last || words == [b"exec"];
                self.redirected(redirects, lasting, |shell| {
                    match shell.script.functions.get(&words[0]).cloned() {
                        _ if !settings.is_empty() => {
                            builtins::declare::with_settings(shell, &words, settings)
                        }
                        Some(body) => shell.call(body, &words),
                        None => shell.run_program(&words, is_last),
                    }
                })
            });
        self.variables.scopes.truncate(scopes);
        *self.variables.own_entry("_") = Variable::scalar(last_word.clone(), "");
        Ok(outcome?.unwrap_or(1))
    }

    fn assign_for_command(&mut self, assignment: &Assignment) -> Outcome<()> {
        let setting = self.setting(assignment)?;
        let old = self.variables.text(&setting.name).unwrap_or_default().to_vec();
        if let Some(scope) = self.variables.scopes.last_mut() {
            scope.variables.insert(setting.name.clone(), Variable::scalar(old, "x"));
        }
        self.apply(setting)
    }

    fn trace(&self, words: &[Bytes], settings: &[Setting]) {
        if !self.option("xtrace") {
            return;
        }
        let quote = |word: &Bytes| {
            let is_plain = !word.is_empty()
                && word
                    .iter()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"_-+=/.:@%,".contains(byte));
            lossy(&if is_plain { word.clone() } else { single_quoted(word) }).into_owned()
        };
        let show = |Setting { name, value, .. }: &Setting| match value {
            Value::One { text, .. } => format!("{name}={}", quote(text)),
            Value::Array(items) => format!(
                "{name}=({})",
                items.iter().map(|(_, text)| quote(text)).collect::<Vec<_>>().join(" ")
            ),
        };
        let shown: Vec<_> = words.iter().map(quote).chain(settings.iter().map(show)).collect();
        self.print_error(format_args!("+ {}", shown.join(" ")));
    }

    fn call(&mut self, body: Arc<Command>, words: &[Bytes]) -> Outcome {
        let arguments = std::mem::replace(&mut self.script.arguments, words[1..].to_vec());
        let loops = std::mem::take(&mut self.script.loops);
        self.script.calls.push(words[0].clone());
        self.variables.scopes.push(Scope { is_function: true, ..Scope::default() });
        let outcome = self.with_function_traps(|shell| shell.run_command(&body, false));
        self.variables.scopes.pop();
        self.script.calls.pop();
        (self.script.arguments, self.script.loops) = (arguments, loops);
        if let Err(Flow::Return(status)) = outcome { Ok(status) } else { outcome }
    }

    /// Anything but a function.
    pub fn run_program(&mut self, words: &[Bytes], is_last: bool) -> Outcome {
        let Some(given) = words.first() else { return Ok(0) };
        let name = program_name(given);
        if name.len() < given.len() && self.root.metadata(self.path(given)).is_err() {
            return self.run_program(&[&[name.to_vec()], &words[1..]].concat(), is_last);
        }
        if let Some(builtin) = builtins::find(&lossy(given)) {
            return builtin(self, words);
        }
        if let Some((command, is_isolated)) = commands::find(&lossy(given)) {
            // A signal meant for the command must not land on the shell.
            let risks_signal =
                self.script.traps.catches_signals() || !self.processes.substitutions.is_empty();
            return match !is_last && (is_isolated || risks_signal) {
                true => {
                    let words = words.to_vec();
                    self.in_subshell(move |shell| command(shell, &words))
                }
                false => self.deeper(|shell| command(shell, words)),
            };
        }
        match self.find_file(given) {
            Some(file) => {
                let arguments = words[1..].to_vec();
                self.in_subshell(move |shell| {
                    commands::programs::run_file(shell, &file, &arguments)
                })
            }
            None => self.not_found(given),
        }
    }

    pub fn not_found(&self, name: &[u8]) -> Outcome {
        let name = lossy(name);
        self.notes.add(&format!(
            "The embedded shell has no command `{name}`, and no host program runs here."
        ));
        self.fail(127, format_args!("{name}: command not found"))
    }

    /// `PATH` names directories of the workspace.
    pub fn find_file(&self, name: &[u8]) -> Option<Bytes> {
        if name.contains(&b'/') {
            return Some(name.into());
        }
        let directories = self
            .variables
            .text("PATH")?
            .split(|byte| *byte == b':')
            .filter(|directory| !directory.is_empty());
        directories
            .map(|directory| [directory, b"/", name].concat())
            .find(|path| self.is_program(path))
    }

    /// Where files have no modes, a program is known by how it starts.
    pub fn is_program(&self, name: &[u8]) -> bool {
        let starts_as_one = || {
            let mut start = Vec::new();
            let file = self.open(name, Access::Read);
            file.and_then(|file| file.take(4).read_to_end(&mut start)).ok();
            start.starts_with(b"#!") || start == b"\0asm"
        };
        self.root.metadata(self.path(name)).is_ok_and(|found| {
            found.is_file() && if HAS_MODES { found.mode() & 0o111 != 0 } else { starts_as_one() }
        })
    }
}
