//! Walks the syntax tree.

mod condition;
mod dispatch;
pub mod exit;
mod last;
mod process;
pub mod redirect;
pub mod search;
mod trace;
mod traps;

use std::io::{Seek, SeekFrom};
use std::time::Instant;

use self::exit::{Cause, FAILED_EXPANSION_IN_STAGE, WayOut};
use self::last::Role;
use crate::flow::{Flow, Outcome, succeeds};
use crate::shell::{Function, Origin, Shell};
use crate::syntax::{
    Arm, ArmEnd, Command, Item, Joint, Kind, Parser, Part, Pipeline, Settings, SyntaxError, Word,
};
use crate::variables::Variable;
use crate::{digits, platform};

const MAX_DEPTH: usize = 2000;
/// A line that has one of these is refused before any of it runs.
const UNSUPPORTED_KEYWORDS: &[&str] = &["select", "coproc"];

/// What a loop does next.
enum Turn {
    Again,
    Done,
    Failed,
}

impl From<bool> for Turn {
    fn from(goes_on: bool) -> Self {
        if goes_on { Self::Again } else { Self::Done }
    }
}

impl Shell {
    /// A shell's own script.
    pub fn run_main(&mut self, text: &[u8]) -> Outcome {
        self.script.way_out.strings = (self.script.origin == Origin::Argument).into();
        self.run_text(text, 1, true)
    }

    /// The text of `eval`, `source` or a trap.
    pub fn run_lines(&mut self, text: &[u8], first_line: usize) -> Outcome {
        self.script.way_out.strings += 1;
        let outcome = self.run_text(text, first_line, false);
        self.script.way_out.strings -= 1;
        match outcome {
            // Nothing undoes what lies outside the outermost string.
            Err(Flow::Fatal(status)) if self.script.way_out.strings == 0 => {
                self.exit_here(Err(Flow::Exit(status)))
            }
            _ => self.exit_here(outcome),
        }
    }

    fn run_text(&mut self, text: &[u8], first_line: usize, is_main: bool) -> Outcome {
        let mut parser = Parser::starting_at(text, first_line).refusing(UNSUPPORTED_KEYWORDS);
        let own_input = (is_main && self.script.origin == Origin::Stdin).then(|| self.stream(0));
        let mut own_input = own_input.as_ref().and_then(|input| input.file());
        let mut status = 0;
        loop {
            parser.settings =
                Settings { extglob: self.option("extglob"), unicode: self.is_unicode() };
            let list = match parser.next_line().inspect_err(|_| self.script.line = parser.line()) {
                Ok(Some(list)) => list,
                Ok(None) => return Ok(status),
                Err(SyntaxError::Invalid(message)) => {
                    self.complain(message);
                    return if self.exits_on_error() { Err(Flow::Exit(2)) } else { Ok(2) };
                }
                Err(SyntaxError::Unsupported(what)) => return Err(self.refuse(what)),
            };
            self.refuse_if(
                !is_main && self.script.is_subshell && process::lone_input(&list).is_some(),
                "a lone `< file` under `eval` or `source` in a subshell",
            )?;
            let position = own_input
                .as_mut()
                .and_then(|file| file.seek(SeekFrom::Start(parser.position() as u64)).ok());
            let is_end = is_main
                && self.script.origin == Origin::Argument
                && parser.position() == text.len();
            status = match self.run_items(&list, if is_end { Role::Tail } else { Role::Inner }) {
                Err(Flow::Abandon) if !self.script.is_subshell => self.end_with(1),
                Err(Flow::AbandonAll) if is_main && self.script.origin != Origin::Argument => {
                    self.end_with(1)
                }
                Err(Flow::Break(_) | Flow::Continue(_)) if is_main => {
                    return Err(self.refuse("leaving a loop that an error has ended"));
                }
                outcome => outcome?,
            };
            self.refuse_if(
                own_input.as_mut().and_then(|file| file.stream_position().ok()) != position,
                "a command that reads the rest of its own script from stdin",
            )?;
            self.script.status = status;
        }
    }

    /// For a command that was left by a jump.
    fn end_with(&mut self, status: i32) -> i32 {
        self.set_statuses(&[status]);
        self.script.status = status;
        status
    }

    fn set_statuses(&mut self, statuses: &[i32]) {
        *self.variables.own_entry("PIPESTATUS") = Variable::array(statuses.iter().map(digits));
    }

    pub fn descend_one(&mut self) -> Outcome<()> {
        self.refuse_if(
            self.depth >= MAX_DEPTH,
            format_args!("recursion deeper than {MAX_DEPTH} levels"),
        )?;
        self.depth += 1;
        Ok(())
    }

    pub fn deeper<T>(&mut self, run: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.descend_one()?;
        let outcome = run(self);
        self.depth -= 1;
        outcome
    }

    pub fn run_list(&mut self, list: &[Item]) -> Outcome {
        self.run_items(list, Role::Inner)
    }

    /// `role` is that of the last command.
    fn run_items(&mut self, list: &[Item], role: Role) -> Outcome {
        self.deeper(|shell| {
            list.iter().zip(1..).try_fold(0, |_, (item, count)| {
                let role = if count == list.len() { role } else { Role::Inner };
                shell.script.status = if item.background {
                    shell.start_job(item)
                } else {
                    shell.run_item(item, role)
                }?;
                Ok(shell.script.status)
            })
        })
    }

    fn tested(&mut self, is_tested: bool, run: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let outer = self.script.tested;
        self.script.tested += usize::from(is_tested);
        let outcome = run(self);
        self.script.tested = outer;
        outcome
    }

    fn holds(&mut self, condition: &[Item]) -> Outcome<bool> {
        Ok(self.tested(true, |shell| shell.run_list(condition))? == 0)
    }

    fn run_item(&mut self, item: &Item, role: Role) -> Outcome {
        let run = |shell: &mut Self, pipeline, is_tested| {
            let role = if is_tested { Role::Inner } else { role };
            shell.tested(is_tested, |shell| shell.run_pipeline(pipeline, role))
        };
        let mut status = run(self, &item.first, !item.rest.is_empty())?;
        for (index, (joint, pipeline)) in item.rest.iter().enumerate() {
            if (status == 0) == (*joint == Joint::And) {
                status = run(self, pipeline, index + 1 < item.rest.len())?;
            }
        }
        Ok(status)
    }

    fn run_pipeline(
        &mut self,
        Pipeline { negated, timed, commands }: &Pipeline,
        role: Role,
    ) -> Outcome {
        if self.option("noexec") {
            return Ok(0);
        }
        self.refuse_if(*timed && self.variables.text("TIMEFORMAT").is_some(), "`TIMEFORMAT`")?;
        let (started, had_error_trap) =
            (timed.then(Instant::now), self.script.traps.catches_errors());
        // A group or a loop has the status of a command inside, which was judged there.
        let is_judged = matches!(&commands[..], [only] if matches!(only.kind,
            Kind::Group(_) | Kind::If { .. } | Kind::While { .. } | Kind::For { .. } | Kind::ArithmeticFor { .. } | Kind::Case { .. }));
        let status = self.tested(*negated && self.option("errexit"), |shell| {
            let statuses = match &commands[..] {
                [only] if *negated => {
                    shell.refuse_if(
                        had_error_trap
                            && shell.option("errtrace")
                            && matches!(only.kind, Kind::Subshell(_)),
                        "`! ( … )` with an inherited `ERR` trap",
                    )?;
                    let status = shell.try_command(only, Role::Inner)?;
                    vec![
                        status
                            .ok_or_else(|| shell.refuse("`!` before a redirection that fails"))?,
                    ]
                }
                [only] => vec![shell.run_command(only, if *timed { Role::Inner } else { role })?],
                _ => shell.run_stages(commands)?,
            };
            if !is_judged && !matches!(commands[..], [Command { kind: Kind::Function { .. }, .. }])
            {
                shell.set_statuses(&statuses);
            }
            let counts = |status: &i32| *status != 0 || !shell.option("pipefail");
            Ok(statuses.into_iter().rfind(counts).unwrap_or(0))
        });
        let is_jump = match status {
            Err(Flow::Break(_) | Flow::Continue(_)) => true,
            Err(Flow::Abandon | Flow::AbandonAll | Flow::Exit(_) | Flow::Fatal(_)) => {
                self.script.is_subshell
            }
            _ => false,
        };
        self.refuse_if(*negated && is_jump, "leaving a loop or a subshell from under `!`")?;
        let status = status?;
        if let Some(seconds) = started.map(|started| started.elapsed().as_secs_f64()) {
            self.print_error(format_args!(
                "\nreal\t{}m{:.3}s",
                (seconds / 60.0).floor(),
                seconds % 60.0
            ));
        }
        self.script.status = if *negated { (status == 0).into() } else { status };
        if *negated
            && matches!(
                commands[..],
                [Command { kind: Kind::Arithmetic(_) | Kind::Condition(_), .. }]
            )
        {
            self.end_with(self.script.status);
        }
        self.run_signal_traps()?;
        if status != 0 && !negated && !is_judged {
            let is_simple = matches!(commands[..], [Command { kind: Kind::Simple { .. }, .. }]);
            self.judge_failure(status, had_error_trap, is_simple)?;
        }
        Ok(self.script.status)
    }

    fn judge_failure(&mut self, status: i32, runs_trap: bool, is_simple: bool) -> Outcome {
        if self.script.tested == 0 {
            self.script.status = status;
            if runs_trap {
                self.run_trap("ERR")?;
            }
            if self.option("errexit") {
                let leaves_call = is_simple && self.script.way_out.redirected_calls > 0;
                let cause =
                    if leaves_call { Cause::FailureInRedirectedCall } else { Cause::Failure };
                return self.exit(status, cause);
            }
        }
        Ok(status)
    }

    fn run_command(&mut self, command: &Command, role: Role) -> Outcome {
        self.try_command(command, role)?.map_or_else(|| self.judge_failure(1, true, false), Ok)
    }

    /// `None` if the redirection of a compound command fails.
    fn try_command(&mut self, command: &Command, role: Role) -> Outcome<Option<i32>> {
        platform::heed_signals();
        self.processes.check_refusal()?;
        self.script.line = command.line;
        let substitutions = self.processes.substitutions.len();
        let outcome = match &command.kind {
            Kind::Simple { assignments, arguments } => {
                self.run_simple(assignments, arguments, &command.redirects, role).map(Some)
            }
            Kind::Subshell(_) if !role.has_process() => {
                let command = command.clone();
                self.in_subshell(move |shell| {
                    shell.script.loops = 0;
                    shell.run_command(&command, Role::Only)
                })
                .map(Some)
            }
            kind if role == Role::Stage => self.run_compound_stage(kind, &command.redirects),
            kind => self.redirected(&command.redirects, role.has_process(), |shell| {
                shell.run_compound(kind)
            }),
        };
        self.script.line = command.line;
        self.refuse_if(
            role == Role::Stage
                && matches!(outcome, Err(Flow::Fatal(_) | Flow::Abandon | Flow::AbandonAll))
                && !matches!(command.kind, Kind::Subshell(_))
                && self.script.traps.actions.contains_key("EXIT"),
            FAILED_EXPANSION_IN_STAGE,
        )?;
        self.end_substitutions(substitutions).and(outcome)
    }

    fn run_compound(&mut self, kind: &Kind) -> Outcome {
        match kind {
            Kind::Simple { .. } => unreachable!("run_command takes these"),
            Kind::Group(list) => self.run_list(list),
            Kind::Subshell(list) => self.run_subshell(list, WayOut::of_subshell()),
            Kind::If { branches, otherwise } => {
                for (condition, body) in branches {
                    if self.holds(condition)? {
                        return self.run_list(body);
                    }
                }
                self.run_list(otherwise)
            }
            Kind::While { until, condition, body } => {
                self.repeat(body, |shell| match shell.holds(condition) {
                    // Its status of 0 ends an `until`.
                    Err(Flow::Continue(1)) if *until => Ok(Turn::Done),
                    holds => Ok((holds? != *until).into()),
                })
            }
            Kind::For { name, words, body } => {
                let mut items =
                    if words.is_some() { Vec::new() } else { self.script.arguments.clone() };
                for word in words.iter().flatten() {
                    items.extend(self.fields(word)?);
                }
                let mut items = items.into_iter();
                self.repeat(body, |shell| match items.next() {
                    Some(item) if shell.variables.own(name).is_some_and(|found| found.is('n')) => {
                        shell.set_reference(name, item).map(|()| Turn::Again)
                    }
                    Some(item) => Ok(if succeeds(shell.set(name, item))? {
                        Turn::Again
                    } else {
                        Turn::Failed
                    }),
                    None => Ok(Turn::Done),
                })
            }
            Kind::ArithmeticFor { start, condition, step, body } => {
                let (mut before, line) = (start, self.script.line);
                self.repeat(body, |shell| {
                    shell.script.line = line;
                    if shell.try_calculate(std::mem::replace(&mut before, step))?.is_none() {
                        return Ok(Turn::Failed);
                    }
                    let is_blank = condition.iter().all(
                        |part| matches!(part, Part::Literal(text) if text.trim_ascii().is_empty()),
                    );
                    let value = if is_blank { Some(1) } else { shell.try_calculate(condition)? };
                    Ok(value.map_or(Turn::Failed, |value| (value != 0).into()))
                })
            }
            Kind::Case { subject, arms } => self.run_case(subject, arms),
            Kind::Arithmetic(word) => {
                Ok(self.try_calculate(word)?.is_none_or(|value| value == 0).into())
            }
            Kind::Condition(condition) => self.run_condition(condition),
            // Only in a subscript, which is parsed as it is expanded.
            Kind::Select { .. } => Err(self.refuse("`select`")),
            Kind::Coprocess { .. } => Err(self.refuse("`coproc`")),
            Kind::Function { name, body } => {
                let outside: &[u8] =
                    if self.script.origin == Origin::Stdin { b"main" } else { b"environment" };
                let source =
                    self.script.frames.last().map_or(outside, |frame| &frame.source).into();
                self.script
                    .exported_functions
                    .extend(self.option("allexport").then(|| name.clone()));
                self.script.functions.insert(name.clone(), Function { body: body.clone(), source });
                Ok(0)
            }
        }
    }

    /// `None` if the calculation fails, which only fails the command. A failed expansion drops the line.
    fn try_calculate(&mut self, word: &Word) -> Outcome<Option<i64>> {
        let text = self.expression(word)?;
        match self.arithmetic(&text) {
            Err(Flow::Abandon) => Ok(None),
            value => value.map(Some),
        }
    }

    fn repeat(
        &mut self,
        body: &[Item],
        mut goes_on: impl FnMut(&mut Self) -> Outcome<Turn>,
    ) -> Outcome {
        self.script.loops += 1;
        let mut status = 0;
        let outcome = loop {
            let turn = match goes_on(self) {
                Ok(Turn::Done) => break Ok(status),
                Ok(Turn::Failed) => break Ok(1),
                turn => turn.and_then(|_| self.run_list(body)),
            };
            status = match turn {
                Ok(status) => status,
                Err(Flow::Continue(1)) => self.end_with(0),
                Err(Flow::Break(1)) => break Ok(self.end_with(0)),
                Err(Flow::Continue(levels)) => break Err(Flow::Continue(levels - 1)),
                Err(Flow::Break(levels)) => break Err(Flow::Break(levels - 1)),
                Err(other) => break Err(other),
            };
        };
        // After an error bash still counts the loop, and a later `break` does strange things.
        self.script.loops -= usize::from(outcome != Err(Flow::Abandon));
        outcome
    }

    fn run_case(&mut self, subject: &Word, arms: &[Arm]) -> Outcome {
        let (subject, mut status, mut falls_through) = (self.text(subject)?, 0, false);
        for arm in arms {
            let mut runs = falls_through;
            for pattern in &arm.patterns {
                runs = runs || self.pattern(pattern, false)?.matches(&subject);
            }
            if runs {
                status = self.run_list(&arm.body)?;
                if arm.end == ArmEnd::Stop {
                    break;
                }
                falls_through = arm.end == ArmEnd::RunNext;
            }
        }
        Ok(status)
    }
}
