//! Judges one job: the way in, the limits on effort, and the decision for each simple command.

use bashkit::parser::Command;
use runward_protocol::Decision;

use crate::config::{Policy, rule_name};
use crate::findings::Findings;
use crate::places::{Places, resolve};
use crate::rules::{self, Builtin, Call, git};
use crate::scope::{Scope, stream};
use crate::types::{Context, Finding, Subject, Verdict};
use crate::words::{Arg, join, program_name};

/// Nesting that is followed exactly. With the parser's own, it fits a 2 MiB stack unoptimised.
const DEEPEST: usize = 48;
/// Loops, function calls and `eval` make us read text again. This bounds it, in bytes read.
const BUDGET: usize = 8 << 20;
/// What one command or construct counts for, besides its text.
const STEP: usize = 32;

pub(crate) struct Judge<'a> {
    pub policy: &'a Policy,
    pub context: &'a Context<'a>,
    /// Trap handlers, to judge again wherever the shell may exit.
    pub traps: Vec<String>,
    /// The state at each `break`, `continue` and `return` so far, merged.
    pub jumped: Scope,
    /// The identities of the function bodies that are being followed.
    pub calls: Vec<*const Command>,
    /// Reading visible words only, so nested text is not parsed.
    pub skimming: bool,
    findings: Findings,
    remotes: git::Remotes,
    depth: usize,
    budget: usize,
    /// Something went unread, so the job's whole text has to be skimmed.
    pub gave_up: bool,
}

impl<'a> Judge<'a> {
    pub fn new(policy: &'a Policy, context: &'a Context<'a>) -> Self {
        Self {
            policy,
            context,
            traps: Vec::new(),
            jumped: Scope::default(),
            calls: Vec::new(),
            skimming: false,
            findings: Findings::default(),
            remotes: git::Remotes::default(),
            depth: 0,
            budget: BUDGET,
            gave_up: false,
        }
    }

    pub fn subject(mut self, subject: Subject<'_>) -> Verdict {
        let cwd = self.context.cwd.and_then(|cwd| resolve(Some(self.context.workspace), cwd));
        let mut scope = Scope::new(Places::at(cwd), self.context.stdin.and_then(stream));
        let literals = |words: &[String]| words.iter().map(Arg::literal).collect::<Vec<_>>();
        let (text, args) = match subject {
            Subject::Shell(text) => {
                self.script(text, scope.clone());
                (text, Vec::new())
            }
            Subject::Script { text, args } => {
                scope.positional = Some(literals(args).into());
                self.script(text, scope.clone());
                (text, literals(args))
            }
            Subject::Argv(words) => {
                let words = literals(words);
                self.command(&words, &scope);
                ("", words)
            }
            Subject::PowerShell(text) => {
                self.powershell(text, &scope);
                (text, Vec::new())
            }
            Subject::Python(text) => {
                self.python(text, &scope);
                (text, Vec::new())
            }
            Subject::Code { language } => {
                self.command(&[Arg::literal(language)], &scope);
                ("", Vec::new())
            }
        };
        if self.gave_up {
            // Whatever went unread is somewhere in these.
            let anywhere = Scope::new(Places::at(None), scope.stdin);
            for text in [text, &join(&args), self.context.stdin.unwrap_or_default()] {
                self.skim(text, &anywhere);
            }
        }
        self.findings.into_verdict()
    }

    /// Pays for reading `bytes`. If false, the caller skips them and the job's text is skimmed.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.budget = self.budget.saturating_sub(bytes + STEP);
        self.gave_up |= self.budget == 0;
        self.budget > 0
    }

    /// Runs `inner` one level down, unless that is too deep or too costly.
    pub fn nested<T>(&mut self, bytes: usize, inner: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.skimming {
            return None;
        }
        if self.depth >= DEEPEST || !self.spend(bytes) {
            self.gave_up = true;
            return None;
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        Some(result)
    }

    /// Applies the rules to `words` alone, whatever else that program would start.
    pub fn decide(&mut self, program: &str, words: &[Arg], scope: &Scope) {
        let call = Call { program, args: &words[1..], scope, context: self.context };
        let mut hits = rules::check(&call, self.skimming);
        if program == "git" {
            self.remotes.note(&call);
            hits.iter_mut()
                .flat_map(|hit| &mut hit.push)
                .for_each(|push| self.remotes.resolve(push));
        }
        let operands = if program == "git" { git::subcommand(call.args) } else { call.args };
        let mut configured = self.policy.rules.iter().enumerate();
        if let Some((index, rule)) =
            configured.find(|(_, r)| r.matches(program, call.args, operands))
        {
            let finding = Finding {
                command: String::new(),
                decision: rule.decision,
                rule: rule_name(index),
                reason: rule.reason().into(),
                rememberable: false,
                writes_git_config: hits.iter().any(|hit| hit.writes_git_config),
                push: hits.into_iter().find_map(|hit| hit.push),
            };
            // The caller has to open a host or the config for these, so it hears of them anyway.
            let needs_access = finding.push.is_some() || finding.writes_git_config;
            if rule.decision != Decision::Allow || needs_access {
                self.findings.add(finding, words);
            }
        } else {
            if !self.skimming && hits.iter().all(|hit| hit.decision == Decision::Allow) {
                self.if_strict(&rules::UNLISTED, words);
            }
            hits.into_iter().for_each(|hit| self.findings.add(hit, words));
        }
    }

    pub fn if_strict(&mut self, rule: &Builtin, words: &[Arg]) {
        if self.policy.strict {
            self.findings.add(rule.finding(), words);
        }
    }

    /// Whether some rule could name `program`.
    pub fn has_rule_for(&self, program: &str) -> bool {
        rules::knows(program) || self.policy.rules.iter().any(|r| r.command.program == program)
    }
}

/// The program that `word` names, if its last component can be seen.
pub(crate) fn visible_program(word: &Arg) -> Option<std::borrow::Cow<'_, str>> {
    let name = program_name(&word.text);
    (!word.dynamic || !name.contains('$')).then_some(name)
}
