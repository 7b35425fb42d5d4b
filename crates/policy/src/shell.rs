//! Walks the syntax tree of shell text, following what can be known of the shell's state.

use std::mem::{replace, take};

use runward_shell_syntax::{Command, Condition, Item, Joint, Kind, List, Pipeline, TolerantParser};

use crate::judge::Judge;
use crate::places::Places;
use crate::scope::{Scope, Stream, stream};

/// Longer text is only skimmed.
const MAX_PARSED_BYTES: usize = 1 << 20;

/// What a command leaves behind. The scope that it was given becomes the one after success.
#[derive(Default)]
pub(crate) struct Outcome {
    /// The scope after failure, if that differs.
    pub failed: Option<Box<Scope>>,
    /// The status was tested, as by `&&`, so `set -e` ignores a failure.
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
        if text.len() > MAX_PARSED_BYTES {
            return self.skim(text, scope);
        }
        self.spend(text.len());
        self.nested(0, |judge| {
            let start = scope.clone();
            // Bash drops a NUL, or ends the text there, depending on how the text reaches it.
            if !judge.parse_and_walk(text, scope) || text.contains('\0') {
                judge.skim(text, &start);
                *scope = Scope::new(Places::at(None), start.stdin);
            }
        });
    }

    /// Judges the commands that can be parsed, holding one tree at a time. False if some could not.
    fn parse_and_walk(&mut self, text: &str, scope: &mut Scope) -> bool {
        let (mut parser, mut is_complete) = (TolerantParser::new(text.as_bytes()), true);
        while self.budget.has_work_left()
            && let Some(parsed) = parser.next_commands(self.budget.share())
        {
            let functions_stored = self.functions_stored;
            self.holding(parsed.bytes, |judge| {
                parsed.tree.iter().for_each(|item| judge.item(item, scope).carry_on(scope));
            });
            if self.functions_stored > functions_stored {
                self.keep(parsed.bytes);
            }
            if !parsed.is_complete {
                is_complete = false;
                self.spend(0);
            }
        }
        is_complete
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
    pub fn subshell(&mut self, commands: &[Item], scope: &Scope) -> Stream {
        let outer = take(&mut self.traps);
        let mut inside = scope.clone();
        let mut outcome = self.sequence(commands, &mut inside);
        outcome.carry_on(&mut inside);
        self.leave(&inside);
        self.traps = outer;
        outcome.stdout
    }

    fn sequence(&mut self, items: &[Item], scope: &mut Scope) -> Outcome {
        let mut outcome = Outcome::default();
        let mut printed = None;
        for item in items {
            outcome.carry_on(scope);
            outcome = self.item(item, scope);
            self.append(&mut printed, outcome.stdout.take());
        }
        Outcome { stdout: printed.and_then(stream), ..outcome }
    }

    fn append(&mut self, printed: &mut Option<String>, more: Stream) {
        // A string's capacity is up to twice its length.
        if let Some(more) = more
            && self.spend(more.text.len())
            && self.keep(2 * more.text.len())
        {
            printed.get_or_insert_default().push_str(&more.text);
        }
    }

    fn item(&mut self, item: &Item, scope: &mut Scope) -> Outcome {
        if !self.budget.has_work_left() {
            Outcome::default()
        } else if item.background {
            Outcome { stdout: self.and_or(item, &mut scope.clone()).stdout, ..Outcome::default() }
        } else {
            self.and_or(item, scope)
        }
    }

    fn and_or(&mut self, item: &Item, scope: &mut Scope) -> Outcome {
        let mut outcome = self.pipeline(&item.first, scope);
        if item.rest.is_empty() {
            return outcome;
        }
        let mut printed = None;
        for (joint, pipeline) in &item.rest {
            self.append(&mut printed, outcome.stdout.take());
            let mut failed = outcome.failure(scope);
            outcome = match joint {
                Joint::And => {
                    failed.places = failed.places.after_failure();
                    let mut next = self.pipeline(pipeline, scope);
                    failed.merge(next.failure(scope));
                    Outcome { failed: Some(Box::new(failed)), tested: true, ..next }
                }
                Joint::Or => {
                    let mut next = self.pipeline(pipeline, &mut failed);
                    next.failed = Some(Box::new(next.failure(&failed)));
                    scope.merge(failed);
                    next
                }
            };
        }
        self.append(&mut printed, outcome.stdout.take());
        Outcome { stdout: printed.and_then(stream), ..outcome }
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
        for command in pipeline.commands.iter() {
            stage.stdin = self.node(command, &mut stage.clone()).stdout;
        }
        Outcome { stdout: stage.stdin, ..Outcome::default() }
    }

    /// Judges one command of any kind, with its redirections.
    pub fn node(&mut self, command: &Command, scope: &mut Scope) -> Outcome {
        let outcome = self.nested(0, |judge| {
            if let Kind::Simple { assignments, arguments } = &command.kind {
                return judge.simple(assignments, arguments, &command.redirects, scope);
            }
            let stdin = judge.redirects(&command.redirects, scope);
            let outer = replace(&mut scope.stdin, stdin);
            let mut outcome = judge.compound(&command.kind, scope);
            outcome.failed.iter_mut().for_each(|failed| failed.stdin = outer.clone());
            scope.stdin = outer;
            outcome
        });
        outcome.unwrap_or_default()
    }

    fn compound(&mut self, kind: &Kind, scope: &mut Scope) -> Outcome {
        let mut stdout = None;
        match kind {
            Kind::Simple { .. } => unreachable!("`node` takes simple commands"),
            Kind::Group(body) => return self.sequence(body, scope),
            Kind::Subshell(body) => stdout = self.subshell(body, scope),
            Kind::If { branches, otherwise } => self.branches(branches, otherwise, scope),
            Kind::For { name, words, body } | Kind::Select { name, words, body } => {
                words.iter().flatten().for_each(|word| _ = self.word(word, scope));
                scope.forget(name);
                stdout = self.repeat(&[], body, scope);
            }
            Kind::ArithmeticFor { start, condition, step, body } => {
                [start, condition, step].iter().for_each(|word| self.operand(word, scope));
                stdout = self.repeat(&[], body, scope);
            }
            Kind::While { condition, body, .. } => stdout = self.repeat(condition, body, scope),
            Kind::Case { subject, arms } => {
                self.word(subject, scope);
                // Each arm starts from all those before it, which covers falling through.
                for arm in arms {
                    arm.patterns.iter().for_each(|word| _ = self.word(word, scope));
                    let mut inside = scope.clone();
                    self.sequence(&arm.body, &mut inside).carry_on(&mut inside);
                    scope.merge(inside);
                }
            }
            Kind::Arithmetic(expression) => self.operand(expression, scope),
            Kind::Condition(condition) => self.condition(condition, scope),
            Kind::Function { name, body } => {
                // A function may be called in ways that cannot be seen, so its body is judged here too.
                self.call(body, None, &mut scope.clone());
                let is_stored = scope.define(&String::from_utf8_lossy(name), body);
                self.functions_stored += usize::from(is_stored);
            }
            Kind::Coprocess { body, .. } => _ = self.node(body, &mut scope.clone()),
        }
        Outcome { stdout, ..Outcome::default() }
    }

    /// Judges the words of `[[ … ]]`, without recursion, which would add to the depth of the stack.
    fn condition(&mut self, condition: &Condition, scope: &Scope) {
        let mut pending = vec![condition];
        while let Some(condition) = pending.pop() {
            match condition {
                Condition::Not(inner) => pending.push(inner),
                Condition::All(inner) | Condition::Any(inner) => pending.extend(inner.iter().rev()),
                Condition::Unary(_, word) => _ = self.word(word, scope),
                Condition::Binary(left, _, right) => {
                    self.word(left, scope);
                    self.word(right, scope);
                }
            }
        }
    }

    fn branches(&mut self, branches: &[(List, List)], otherwise: &[Item], scope: &mut Scope) {
        let mut taken = Scope::default();
        for (condition, body) in branches {
            let not_taken = self.sequence(condition, scope).failure(scope);
            self.sequence(body, scope).carry_on(scope);
            taken.merge(replace(scope, not_taken));
        }
        self.sequence(otherwise, scope).carry_on(scope);
        scope.merge(taken);
    }

    /// Goes round a loop until a round teaches nothing new, which is usually the first.
    fn repeat(&mut self, condition: &[Item], body: &[Item], scope: &mut Scope) -> Stream {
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
