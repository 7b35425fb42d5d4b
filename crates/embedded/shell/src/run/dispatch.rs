//! Simple commands: their words, the assignments before them, and running what the first word names.

use super::exit::RunningProgram;
use super::last::Role;
use super::search::Program;
use crate::builtins::declare;
use crate::expand::protect_subscript;
use crate::flow::{Flow, Outcome};
use crate::shell::{Frame, FrameKind, Function, Shell};
use crate::syntax::{Argument, Assignment, Descriptor, Operation, Part, Redirect, Source};
use crate::variables::{Scope, Value, Variable};
use crate::{Bytes, builtins, commands, lossy};

/// The program that a plain `command` would run, or else all the words.
fn without_command(words: &[Bytes]) -> &[Bytes] {
    let is_program =
        |name: &[u8]| !name.starts_with(b"-") && builtins::find(&lossy(name)).is_none();
    match words {
        [first, name, ..] if first == b"command" && is_program(name) => &words[1..],
        _ => words,
    }
}

impl Shell {
    pub(super) fn run_simple(
        &mut self,
        assignments: &[Assignment],
        arguments: &[Argument],
        redirects: &[Redirect],
        role: Role,
    ) -> Outcome {
        self.script.substitution_status = None;
        let mut words: Vec<Bytes> = Vec::new();
        for argument in arguments {
            let more = match argument {
                Argument::Word(word) if words.first().is_some_and(|name| name == b"unset") => self
                    .fields(word)?
                    .into_iter()
                    .map(|text| protect_subscript(word, text))
                    .collect(),
                Argument::Word(word) => self.fields(word)?,
                Argument::Assignment(assignment) => {
                    vec![declare::expand_argument(self, &words, assignment)?]
                }
            };
            words.extend(more);
        }
        let outcome = match words.is_empty() {
            true => assignments.iter().try_for_each(|assignment| self.assign(assignment)).and_then(
                |()| {
                    self.redirected(redirects, role.has_process(), |shell| {
                        Ok(shell.script.substitution_status.unwrap_or(0))
                    })
                },
            ),
            false => self
                .temporary_scope(assignments)
                .and_then(|scope| self.run_words(&words, scope, redirects, role)),
        };
        if !matches!(outcome, Err(Flow::Abandon | Flow::AbandonAll)) {
            *self.variables.own_entry("_") = Variable::scalar(words.pop().unwrap_or_default(), "");
        }
        Ok(outcome?.unwrap_or(1))
    }

    /// What the assignments before a command give it. Each sees those before it, and the redirections see none.
    fn temporary_scope(&mut self, assignments: &[Assignment]) -> Outcome<Option<Scope>> {
        if assignments.is_empty() {
            return Ok(None);
        }
        self.variables.scopes.push(Scope::default());
        let assigned =
            assignments.iter().try_for_each(|assignment| self.assign_temporarily(assignment));
        let scope = self.variables.scopes.pop();
        assigned.map(|()| scope)
    }

    fn assign_temporarily(&mut self, assignment: &Assignment) -> Outcome<()> {
        let name = &assignment.name;
        let is_odd = |old: &Variable| {
            old.is('n')
                || (assignment.element.append && old.attributes.contains(['i', 'l', 'u', 'a', 'A']))
        };
        self.refuse_if(
            assignment.array.is_some()
                || assignment.element.subscript.is_some()
                || self.variables.own(name).is_some_and(is_odd),
            "an array, a reference or a sum in an assignment before a command",
        )?;
        if self.variables.own(name).is_some_and(|old| old.is('r')) {
            return self.report(format_args!("{name}: readonly variable"));
        }
        self.check_change(name, false)?;
        let setting = self.setting(assignment, false)?;
        self.trace_setting(&setting)?;
        let old = self.variables.text(name).filter(|_| setting.append).unwrap_or_default().to_vec();
        if let (Value::One(item), Some(scope)) = (setting.value, self.variables.scopes.last_mut()) {
            scope.variables.insert(name.clone(), Variable::scalar([old, item.text].concat(), "x"));
        }
        Ok(())
    }

    fn run_words(
        &mut self,
        words: &[Bytes],
        scope: Option<Scope>,
        redirects: &[Redirect],
        role: Role,
    ) -> Outcome<Option<i32>> {
        let has_process = role.has_process();
        self.trace_words(words)?;
        if words[0] != b"cd" {
            self.refuse_climbing(words)?;
        }
        let function = self.script.functions.get(&words[0]).cloned();
        let words = if function.is_none() { without_command(words) } else { words };
        // For a program, bash expands the redirections in the child, which keeps their effects and their errors.
        let is_program = function.is_none() && builtins::find(&lossy(&words[0])).is_none();
        if is_program
            && !has_process
            && redirects.iter().any(|redirect| !self.is_harmless(redirect))
        {
            let (words, redirects, is_subshell) =
                (words.to_vec(), redirects.to_vec(), self.script.is_subshell);
            return self
                .in_subshell(move |shell| {
                    shell.script.options.switch("xtrace", false);
                    shell.script.is_subshell = is_subshell;
                    shell
                        .run_words(&words, scope, &redirects, Role::Only)
                        .map(|status| status.unwrap_or(1))
                })
                .map(Some);
        }
        self.script.is_subshell |= has_process && !is_program;
        let is_only_exec = match words {
            [first, second] => {
                (first == b"exec" && second == b"--") || (first == b"command" && second == b"exec")
            }
            _ => words == [b"exec"],
        };
        let lasting =
            if function.is_some() { role == Role::Stage } else { has_process || is_only_exec };
        let is_redirected_call = !lasting && !redirects.is_empty();
        let is_tail = role == Role::Tail
            && is_program
            && redirects.is_empty()
            && self.script.traps.are_idle();
        self.script.way_out.redirected_calls += usize::from(is_redirected_call);
        let outer_scopes = self.variables.scopes.len();
        self.script.way_out.program = is_program
            .then_some(RunningProgram { outer_scopes, is_redirected: is_redirected_call });
        let outcome = self.redirected(redirects, lasting, |shell| {
            shell.variables.scopes.extend(scope);
            let outcome = match function {
                Some(function) => shell.call(function, words, role),
                None if is_tail => shell.replace_with(words),
                None => shell.run_builtin_or_program(words, has_process),
            };
            let outcome = shell.exit_here(outcome);
            // A program that took over this process, such as `bash` or `env`, has dropped the scopes.
            if !(has_process && is_program) {
                shell.variables.end_temporary_scope(outer_scopes);
            }
            outcome
        });
        self.script.way_out.program = None;
        if !is_redirected_call {
            return outcome;
        }
        self.script.way_out.redirected_calls -= 1;
        self.leave_redirected_call(outcome)
    }

    /// Whether expanding it can neither fail nor change a variable, such as `$!`.
    fn is_harmless(&self, redirect: &Redirect) -> bool {
        fn is_inert(part: &Part, is_strict: bool) -> bool {
            match part {
                Part::DoubleQuoted(parts) => parts.iter().all(|part| is_inert(part, is_strict)),
                Part::Parameter(found) => {
                    !is_strict
                        && !found.indirect
                        && found.subscript.is_none()
                        && matches!(found.operation, Operation::Value)
                }
                _ => !matches!(part, Part::Arithmetic(_) | Part::Process { .. }),
            }
        }
        let word = match &redirect.source {
            Source::File(_, word) | Source::Duplicate(word) | Source::HereString(word) => word,
            Source::HereDocument(body) => body.get().map_or(&[][..], Vec::as_slice),
        };
        !matches!(redirect.descriptor, Descriptor::Variable(_))
            && word.iter().all(|part| is_inert(part, self.option("nounset")))
    }

    fn call(
        &mut self,
        Function { body, source }: Function,
        words: &[Bytes],
        role: Role,
    ) -> Outcome {
        let arguments = std::mem::replace(&mut self.script.arguments, words[1..].to_vec());
        let (loops, cursor) =
            (std::mem::take(&mut self.script.loops), self.script.option_cursor.clone());
        let (name, line) = (words[0].clone(), self.script.line);
        self.script.frames.push(Frame { kind: FrameKind::Function, name, source, line });
        self.variables.scopes.push(Scope { is_function: true, ..Scope::default() });
        let outcome = self.with_function_traps(|shell| shell.run_command(&body, Role::Inner));
        let outcome = match outcome {
            // Its process ends without leaving the function.
            Ok(status) | Err(Flow::Return(status)) if role == Role::Stage => self.exit_now(status),
            _ => self.exit_here(outcome),
        };
        if self.variables.scopes.pop().is_some_and(|locals| locals.variables.contains_key("OPTIND"))
        {
            self.script.option_cursor = cursor;
        }
        self.script.frames.pop();
        (self.script.arguments, self.script.loops) = (arguments, loops);
        if let Err(Flow::Return(status)) = outcome { Ok(status) } else { outcome }
    }

    /// Anything but a function.
    pub fn run_builtin_or_program(&mut self, words: &[Bytes], is_last: bool) -> Outcome {
        match words.first().and_then(|name| builtins::find(&lossy(name))) {
            Some(_)
                if words.get(1).is_some_and(|word| word == b"--help")
                    && builtins::has_help(&words[0]) =>
            {
                Err(self.refuse("a builtin's `--help`"))
            }
            Some(builtin) => builtin(self, words),
            None => self.run_program(words, is_last),
        }
    }

    pub fn run_program(&mut self, words: &[Bytes], is_last: bool) -> Outcome {
        let Some((name, arguments)) = words.split_first() else { return Ok(0) };
        self.check_directory(false)?;
        let found = self.programs(name).next();
        if !is_last && !name.contains(&b'/') {
            self.remember(name, found.as_ref())?;
        }
        match found {
            Some(Program::Own { run, needs_process, path }) => {
                let short = path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
                let words = [&[short.to_vec()], arguments].concat();
                match !is_last && (needs_process || self.risks_signal()) {
                    true => self.in_subshell(move |shell| run(shell, &words)),
                    false => self.deeper(|shell| run(shell, &words)),
                }
            }
            Some(Program::File(file)) if is_last => {
                self.deeper(|shell| commands::programs::run_file(shell, &file, arguments))
            }
            Some(Program::File(file)) => {
                let arguments = arguments.to_vec();
                self.in_subshell(move |shell| {
                    commands::programs::run_file(shell, &file, &arguments)
                })
            }
            None if self.script.functions.contains_key(&b"command_not_found_handle"[..]) => {
                Err(self.refuse("`command_not_found_handle`"))
            }
            None => match self.file_on_path(name) {
                Some(path) => self.fail(126, format_args!("{}: Permission denied", lossy(&path))),
                None => self.not_found(name),
            },
        }
    }

    /// A signal meant for a program, such as that of a closed pipe, must not land on the shell. Nor may a program
    /// keep the shell from running a trap.
    fn risks_signal(&self) -> bool {
        let may_close = |number| {
            !self.processes.is_job_output(&self.stream(number)) && self.stream(number).is_pipe()
        };
        self.script.traps.catches_signals()
            || self.script.traps.catches_exit()
            || !self.processes.substitutions.is_empty()
            || may_close(1)
            || may_close(2)
    }

    pub fn not_found(&self, name: &[u8]) -> Outcome {
        let name = lossy(name);
        self.notes.add(&format!(
            "The embedded shell has no command `{name}`, and no host program runs here."
        ));
        self.fail(127, format_args!("{name}: command not found"))
    }
}
