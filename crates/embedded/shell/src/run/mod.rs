//! Walks the syntax tree.

pub mod condition;
pub mod dispatch;
pub mod process;
pub mod redirect;

use std::time::Instant;

use crate::shell::{Flow, Outcome, REFUSED, Shell};
use crate::syntax::{Arm, ArmEnd, Command, Item, Joint, Kind, Parser, Pipeline, SyntaxError, Word};
use crate::variables::Variable;
use crate::{digits, platform};

const MAX_DEPTH: usize = 2000;
/// A line that has one of these is refused before any of it runs.
const UNSUPPORTED_KEYWORDS: &[&str] = &["select", "coproc"];

impl Shell {
    pub fn run_script(&mut self, text: &[u8]) -> Outcome {
        self.run_lines(text, 1)
    }

    pub fn run_lines(&mut self, text: &[u8], first_line: usize) -> Outcome {
        let mut parser = Parser::starting_at(text, first_line).refusing(UNSUPPORTED_KEYWORDS);
        let mut status = 0;
        loop {
            let line = parser.next_line().inspect_err(|_| self.script.line = parser.line());
            status = match line {
                Ok(Some(_)) if self.option("noexec") => 0,
                Ok(None) => return Ok(status),
                Ok(Some(list)) => match self.run_list(&list) {
                    Err(Flow::Abandon) if !self.option("errexit") => 1,
                    outcome => outcome?,
                },
                Err(SyntaxError::Invalid(message)) => return self.fail(2, message),
                Err(SyntaxError::Unsupported(what)) => return Err(self.refuse(what)),
            };
            self.script.status = status;
        }
    }

    /// The exit code of a shell or subshell, after its `EXIT` trap.
    pub fn finish(&mut self, outcome: Outcome) -> i32 {
        let status = match outcome {
            Ok(status) | Err(Flow::Exit(status) | Flow::Return(status)) => status,
            Err(Flow::Break(_) | Flow::Continue(_)) => 0,
            Err(Flow::Abandon) => 1,
            Err(Flow::Refused) => REFUSED,
        };
        let status = self.run_exit_trap(status, outcome == Err(Flow::Refused));
        self.drain_substitutions();
        status & 0xff
    }

    pub fn descend_one(&mut self) -> Outcome<()> {
        if self.depth >= MAX_DEPTH {
            return Err(self.refuse(format_args!("recursion deeper than {MAX_DEPTH} levels")));
        }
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
        self.deeper(|shell| {
            list.iter().try_fold(0, |_, item| {
                shell.script.status =
                    if item.background { shell.start_job(item) } else { shell.run_item(item) }?;
                Ok(shell.script.status)
            })
        })
    }

    fn tested(&mut self, is_tested: bool, run: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.script.tested += usize::from(is_tested);
        let outcome = run(self);
        self.script.tested -= usize::from(is_tested);
        outcome
    }

    fn holds(&mut self, condition: &[Item]) -> Outcome<bool> {
        Ok(self.tested(true, |shell| shell.run_list(condition))? == 0)
    }

    fn run_item(&mut self, item: &Item) -> Outcome {
        let mut status =
            self.tested(!item.rest.is_empty(), |shell| shell.run_pipeline(&item.first))?;
        for (index, (joint, pipeline)) in item.rest.iter().enumerate() {
            if (status == 0) == (*joint == Joint::And) {
                status =
                    self.tested(index + 1 < item.rest.len(), |shell| shell.run_pipeline(pipeline))?;
            }
        }
        Ok(status)
    }

    fn run_pipeline(&mut self, Pipeline { negated, timed, commands }: &Pipeline) -> Outcome {
        let started = timed.then(Instant::now);
        // A group or a loop has the status of a command inside, which was judged there.
        let is_judged = matches!(&commands[..], [only] if matches!(only.kind,
            Kind::Group(_) | Kind::If { .. } | Kind::While { .. } | Kind::For { .. } | Kind::ArithmeticFor { .. } | Kind::Case { .. }));
        let status = self.tested(*negated, |shell| {
            let statuses = match &commands[..] {
                [only] => vec![shell.run_command(only, false)?],
                _ => shell.run_stages(commands)?,
            };
            if !is_judged {
                *shell.variables.own_entry("PIPESTATUS") =
                    Variable::array(statuses.iter().map(digits));
            }
            let counts = |status: &i32| *status != 0 || !shell.option("pipefail");
            Ok(statuses.into_iter().rfind(counts).unwrap_or(0))
        })?;
        if let Some(seconds) = started.map(|started| started.elapsed().as_secs_f64()) {
            self.print_error(format_args!(
                "\nreal\t{}m{:.3}s",
                (seconds / 60.0).floor(),
                seconds % 60.0
            ));
        }
        self.script.status = if *negated { (status == 0).into() } else { status };
        self.run_signal_traps()?;
        if status != 0 && !negated && !is_judged {
            self.judge_failure(status)?;
        }
        Ok(self.script.status)
    }

    fn judge_failure(&mut self, status: i32) -> Outcome {
        if self.script.tested == 0 {
            self.script.status = status;
            self.run_error_trap()?;
            if self.option("errexit") {
                return Err(Flow::Exit(status));
            }
        }
        Ok(status)
    }

    /// `is_last`: this process ends with the command, so it need not keep anything or fork again.
    pub fn run_command(&mut self, command: &Command, is_last: bool) -> Outcome {
        platform::heed_signals();
        self.processes.check_refusal()?;
        self.script.line = command.line;
        let substitutions = self.processes.substitutions.len();
        let outcome = match &command.kind {
            Kind::Simple { assignments, arguments } => {
                self.run_simple(assignments, arguments, &command.redirects, is_last)
            }
            kind => match self
                .redirected(&command.redirects, is_last, |shell| shell.run_compound(kind, is_last))
            {
                Ok(None) => self.judge_failure(1),
                outcome => outcome.map(Option::unwrap_or_default),
            },
        };
        self.script.line = command.line;
        self.end_substitutions(substitutions).and(outcome)
    }

    fn run_compound(&mut self, kind: &Kind, is_last: bool) -> Outcome {
        match kind {
            Kind::Simple { .. } => unreachable!("run_command takes these"),
            Kind::Group(list) => self.run_list(list),
            Kind::Subshell(list) if is_last => self.run_last(list),
            Kind::Subshell(list) => {
                let list = list.clone();
                self.in_subshell(move |shell| shell.run_last(&list))
            }
            Kind::If { branches, otherwise } => {
                for (condition, body) in branches {
                    if self.holds(condition)? {
                        return self.run_list(body);
                    }
                }
                self.run_list(otherwise)
            }
            Kind::While { until, condition, body } => {
                self.repeat(body, |shell| Ok(shell.holds(condition)? != *until))
            }
            Kind::For { name, words, body } => {
                let mut items =
                    if words.is_some() { Vec::new() } else { self.script.arguments.clone() };
                for word in words.iter().flatten() {
                    items.extend(self.fields(word)?);
                }
                let mut items = items.into_iter();
                self.repeat(body, |shell| {
                    items.next().map_or(Ok(false), |item| shell.set(name, item).map(|()| true))
                })
            }
            Kind::ArithmeticFor { start, condition, step, body } => {
                let mut before = start;
                self.repeat(body, |shell| {
                    shell.calculate(before)?;
                    before = step;
                    let condition = shell.expression(condition)?;
                    Ok(condition.trim_ascii().is_empty() || shell.arithmetic(&condition)? != 0)
                })
            }
            Kind::Case { subject, arms } => self.run_case(subject, arms),
            Kind::Arithmetic(word) => match self.calculate(word) {
                Err(Flow::Abandon) => Ok(1),
                value => Ok((value? == 0).into()),
            },
            Kind::Condition(condition) => self.run_condition(condition),
            // Only in a subscript, which is parsed as it is expanded.
            Kind::Select { .. } => Err(self.refuse("`select`")),
            Kind::Coprocess { .. } => Err(self.refuse("`coproc`")),
            Kind::Function { name, body } => {
                self.script.functions.insert(name.clone(), body.clone());
                Ok(0)
            }
        }
    }

    fn repeat(
        &mut self,
        body: &[Item],
        mut goes_on: impl FnMut(&mut Self) -> Outcome<bool>,
    ) -> Outcome {
        self.script.loops += 1;
        let mut status = 0;
        let outcome = loop {
            status = match goes_on(self)
                .and_then(|goes_on| goes_on.then(|| self.run_list(body)).transpose())
            {
                Ok(Some(status)) => status,
                Ok(None) => break Ok(status),
                Err(Flow::Continue(1)) => 0,
                Err(Flow::Break(1)) => break Ok(0),
                Err(Flow::Continue(levels)) => break Err(Flow::Continue(levels - 1)),
                Err(Flow::Break(levels)) => break Err(Flow::Break(levels - 1)),
                Err(other) => break Err(other),
            };
        };
        self.script.loops -= 1;
        outcome
    }

    fn run_case(&mut self, subject: &Word, arms: &[Arm]) -> Outcome {
        let (subject, mut status, mut falls_through) = (self.text(subject)?, 0, false);
        for arm in arms {
            let mut runs = falls_through;
            for pattern in &arm.patterns {
                runs = runs || self.pattern(pattern)?.matches(&subject);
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

    /// A list that is all that a child does.
    fn run_last(&mut self, list: &[Item]) -> Outcome {
        match list {
            [item] if !item.background => self.run_last_item(item),
            _ => self.run_list(list),
        }
    }

    fn run_last_item(&mut self, item: &Item) -> Outcome {
        match (&item.first, &item.rest[..]) {
            (Pipeline { negated: false, timed: false, commands }, []) if commands.len() == 1 => {
                self.run_command(&commands[0], true)
            }
            _ => self.run_item(item),
        }
    }
}
