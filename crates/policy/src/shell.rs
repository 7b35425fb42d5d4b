//! Walks the syntax tree of shell text, following what can be known of the shell's state.

use std::mem::{replace, take};

use bashkit::parser::{Command, CommandList, CompoundCommand, IfCommand, ListOperator, Pipeline};

use crate::judge::Judge;
use crate::parse::{LONGEST, parse};
use crate::places::Places;
use crate::scope::{Scope, Stream, stream};

/// What a command leaves behind. The scope that it was given becomes the one after success.
#[derive(Default)]
pub(crate) struct Outcome {
    /// The scope after failure, if that differs.
    pub failed: Option<Box<Scope>>,
    /// Its failure was looked at, as by `&&`, so `set -e` lets it pass.
    pub tested: bool,
    pub stdout: Stream,
}

impl Outcome {
    fn failure(&mut self, success: &Scope) -> Scope {
        self.failed.take().map_or_else(|| success.clone(), |failed| *failed)
    }

    /// Moves on to a command that runs either way.
    fn carry_on(&mut self, scope: &mut Scope) {
        if let Some(failed) = self.failed.take().filter(|_| self.tested || !scope.exits_on_error) {
            scope.merge(*failed);
        }
    }
}

impl Judge<'_> {
    /// Judges `text` as all that a new shell runs.
    pub fn script(&mut self, text: &str, mut scope: Scope) {
        let outer = take(&mut self.traps);
        self.eval(text, &mut scope);
        self.leave(&scope);
        self.traps = outer;
    }

    /// Judges `text` as run by the shell whose state is `scope`.
    pub fn eval(&mut self, text: &str, scope: &mut Scope) {
        if text.len() > LONGEST {
            return self.skim(text, scope);
        }
        self.nested(text.len(), |judge| match parse(text) {
            Some(commands) => judge.sequence(&commands, scope).carry_on(scope),
            None => {
                judge.skim(text, scope);
                *scope = Scope::new(Places::at(None), scope.stdin.take());
            }
        });
    }

    /// Judges the traps as they would run if the shell ended here.
    pub fn leave(&mut self, scope: &Scope) {
        let traps = take(&mut self.traps);
        if !scope.places.is_empty() && self.spend(traps.len()) {
            traps.iter().for_each(|trap| self.eval(trap, &mut scope.clone()));
        }
        self.traps = traps;
    }

    /// Judges commands whose changes do not reach `scope`, and returns what they print.
    pub fn subshell(&mut self, commands: &[Command], scope: &Scope) -> Stream {
        // The parser leaves `<(…)` empty, without an error, when it cannot read it.
        self.gave_up |= commands.is_empty();
        let outer = take(&mut self.traps);
        let mut inside = scope.clone();
        let mut outcome = self.sequence(commands, &mut inside);
        outcome.carry_on(&mut inside);
        self.leave(&inside);
        self.traps = outer;
        outcome.stdout
    }

    fn sequence(&mut self, commands: &[Command], scope: &mut Scope) -> Outcome {
        let mut outcome = Outcome::default();
        let mut printed = None;
        for command in commands {
            outcome.carry_on(scope);
            outcome = self.node(command, scope);
            self.append(&mut printed, outcome.stdout.take());
        }
        Outcome { stdout: printed.and_then(stream), ..outcome }
    }

    fn append(&mut self, printed: &mut Option<String>, more: Stream) {
        if let Some(more) = more.filter(|more| self.spend(more.text.len())) {
            printed.get_or_insert_default().push_str(&more.text);
        }
    }

    pub fn node(&mut self, command: &Command, scope: &mut Scope) -> Outcome {
        let outcome = self.nested(0, |judge| match command {
            Command::Simple(simple) => judge.simple(simple, scope),
            Command::Pipeline(pipeline) => judge.pipeline(pipeline, scope),
            Command::List(list) => judge.list(list, scope),
            Command::Compound(compound, redirects) => {
                let stdin = judge.redirects(redirects, scope);
                let outer = replace(&mut scope.stdin, stdin);
                let mut outcome = judge.compound(compound, scope);
                outcome.failed.iter_mut().for_each(|failed| failed.stdin = outer.clone());
                scope.stdin = outer;
                outcome
            }
            Command::Function(function) => {
                // It may be called in ways that we cannot see, so it is judged here too.
                let mut inside = scope.clone();
                judge.call(&function.body, None, &mut inside);
                scope.define(&function.name, &function.body);
                Outcome::default()
            }
        });
        outcome.unwrap_or_default()
    }

    fn pipeline(&mut self, pipeline: &Pipeline, scope: &mut Scope) -> Outcome {
        if let [only] = &pipeline.commands[..] {
            let mut outcome = self.node(only, scope);
            if let Some(failed) = outcome.failed.as_deref_mut().filter(|_| pipeline.negated) {
                std::mem::swap(failed, scope);
                outcome.tested = true;
            }
            return outcome;
        }
        let mut stage = scope.clone();
        for command in &pipeline.commands {
            stage.stdin = self.node(command, &mut stage.clone()).stdout;
        }
        Outcome { stdout: stage.stdin, ..Outcome::default() }
    }

    fn list(&mut self, list: &CommandList, scope: &mut Scope) -> Outcome {
        let mut chain_start = scope.clone();
        let mut outcome = self.node(&list.first, scope);
        let mut printed = None;
        for (operator, command) in &list.rest {
            self.append(&mut printed, outcome.stdout.take());
            outcome = match operator {
                ListOperator::Semicolon => {
                    outcome.carry_on(scope);
                    chain_start = scope.clone();
                    self.node(command, scope)
                }
                ListOperator::Background => {
                    *scope = chain_start.clone();
                    self.node(command, scope)
                }
                ListOperator::And => {
                    let mut failed = outcome.failure(scope);
                    failed.places = failed.places.after_failure();
                    let mut next = self.node(command, scope);
                    failed.merge(next.failure(scope));
                    Outcome { failed: Some(Box::new(failed)), tested: true, ..next }
                }
                ListOperator::Or => {
                    let mut fallback = outcome.failure(scope);
                    let mut next = self.node(command, &mut fallback);
                    next.failed = Some(Box::new(next.failure(&fallback)));
                    scope.merge(fallback);
                    next
                }
            };
        }
        self.append(&mut printed, outcome.stdout.take());
        Outcome { stdout: printed.and_then(stream), ..outcome }
    }

    fn compound(&mut self, compound: &CompoundCommand, scope: &mut Scope) -> Outcome {
        let mut stdout = None;
        match compound {
            CompoundCommand::BraceGroup(body) => return self.sequence(body, scope),
            CompoundCommand::Subshell(body) => stdout = self.subshell(body, scope),
            CompoundCommand::If(command) => self.branches(command, scope),
            CompoundCommand::For(command) => {
                command.words.iter().flatten().for_each(|word| _ = self.word(word, scope));
                scope.forget(&command.variable);
                stdout = self.repeat(&[], &command.body, scope);
            }
            CompoundCommand::Select(command) => {
                command.words.iter().for_each(|word| _ = self.word(word, scope));
                scope.forget(&command.variable);
                stdout = self.repeat(&[], &command.body, scope);
            }
            CompoundCommand::ArithmeticFor(command) => {
                let parsed = [&command.init, &command.condition, &command.step];
                for text in parsed.into_iter().chain(command.raw.iter().flatten()) {
                    self.substitutions(text, scope);
                }
                stdout = self.repeat(&[], &command.body, scope);
            }
            CompoundCommand::While(c) => stdout = self.repeat(&c.condition, &c.body, scope),
            CompoundCommand::Until(c) => stdout = self.repeat(&c.condition, &c.body, scope),
            CompoundCommand::Case(command) => {
                self.word(&command.word, scope);
                // Each arm starts from all those before it, which covers falling through.
                for case in &command.cases {
                    case.patterns.iter().for_each(|word| _ = self.word(word, scope));
                    let mut arm = scope.clone();
                    self.sequence(&case.commands, &mut arm).carry_on(&mut arm);
                    scope.merge(arm);
                }
            }
            CompoundCommand::Arithmetic(text) => self.substitutions(text, scope),
            CompoundCommand::Conditional(words) => {
                words.iter().for_each(|word| _ = self.word(word, scope));
            }
            CompoundCommand::Time(time) => {
                time.format.iter().chain(&time.output).for_each(|word| _ = self.word(word, scope));
                if let Some(command) = &time.command {
                    return self.node(command, scope);
                }
            }
            CompoundCommand::Coproc(coproc) => _ = self.node(&coproc.body, &mut scope.clone()),
        }
        Outcome { stdout, ..Outcome::default() }
    }

    fn branches(&mut self, command: &IfCommand, scope: &mut Scope) {
        let elifs = command.elif_branches.iter().map(|(condition, body)| (condition, body));
        let mut taken = Scope::default();
        for (condition, body) in
            [(&command.condition, &command.then_branch)].into_iter().chain(elifs)
        {
            let otherwise = self.sequence(condition, scope).failure(scope);
            self.sequence(body, scope).carry_on(scope);
            taken.merge(replace(scope, otherwise));
        }
        self.sequence(command.else_branch.as_deref().unwrap_or_default(), scope).carry_on(scope);
        scope.merge(taken);
    }

    /// Goes round a loop until a round teaches nothing new, which is usually the first.
    fn repeat(&mut self, condition: &[Command], body: &[Command], scope: &mut Scope) -> Stream {
        let outer = take(&mut self.jumped);
        let stdout = loop {
            let before = scope.clone();
            let mut round = scope.clone();
            let mut tested = self.sequence(condition, &mut round);
            tested.tested = true;
            tested.carry_on(&mut round);
            scope.merge(round.clone());
            let mut outcome = self.sequence(body, &mut round);
            outcome.carry_on(&mut round);
            scope.merge(round);
            scope.merge(self.jumped.clone());
            if scope.knows_the_same(&before) || before.places.is_empty() || !self.spend(0) {
                break outcome.stdout;
            }
        };
        self.jumped.merge(outer);
        stdout
    }
}
