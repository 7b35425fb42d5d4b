//! Judges one job: the entry point for each kind of text, and the decision for each simple command.

use runward_guard::Unlocked;
use runward_protocol::Decision;
use runward_shell_syntax::Command;

use crate::budget::Budget;
use crate::config::{Policy, rule_name};
use crate::findings::Findings;
use crate::places::{Places, resolve};
use crate::rules::{self, Builtin, Call, git, guarded};
use crate::scope::{Scope, stream};
use crate::types::{Checkout, Context, Finding, Subject, Verdict};
use crate::words::{Arg, footprint};

const MAX_CHECKOUTS: usize = 4;

/// The state of one judgement. Each module adds the methods for its kind of text.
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
    /// Something went unread, so the job's whole text has to be skimmed.
    pub needs_skim: bool,
    /// How many functions were stored in a scope, where their trees outlive their lines.
    pub functions_stored: usize,
    pub budget: Budget,
    findings: Findings,
    remotes: git::Remotes,
    pub unlocks: Unlocked,
    checkouts: Vec<Checkout>,
    /// What PowerShell has last listed with all that is below it, which a pipe may bring to `Remove-Item`.
    pub listed_trees: Vec<Arg>,
}

impl<'a> Judge<'a> {
    pub fn verdict(policy: &'a Policy, subject: Subject<'_>, context: &'a Context<'a>) -> Verdict {
        let (text, args) = match subject {
            Subject::Shell(text) | Subject::PowerShell(text) | Subject::Python(text) => {
                (text, &[][..])
            }
            Subject::Script { text, args } => (text, args),
            Subject::Argv(words) => ("", words),
            Subject::Code { .. } => ("", &[][..]),
        };
        let stdin = context.stdin.unwrap_or_default();
        let args_bytes: usize = args.iter().map(|arg| arg.len() + 1).sum();
        let mut judge = Self {
            policy,
            context,
            traps: Vec::new(),
            jumped: Scope::default(),
            calls: Vec::new(),
            skimming: false,
            needs_skim: false,
            functions_stored: 0,
            budget: Budget::new(text.len() + args_bytes + stdin.len()),
            findings: Findings::default(),
            remotes: git::Remotes::default(),
            unlocks: Unlocked::default(),
            checkouts: Vec::new(),
            listed_trees: Vec::new(),
        };
        let cwd = context.cwd.and_then(|cwd| resolve(Some(context.workspace), cwd));
        let input = context.stdin.and_then(stream);
        judge.subject(subject, Scope::new(Places::at(cwd), input.clone()));
        if judge.needs_skim {
            // Whatever went unread is somewhere in these.
            let anywhere = Scope::new(Places::at(None), input);
            for text in [text, &args.join(" "), stdin] {
                judge.skim(text, &anywhere);
            }
        }
        Verdict {
            unlocks: judge.unlocks,
            checkouts: judge.checkouts,
            ..judge.findings.into_verdict()
        }
    }

    fn subject(&mut self, subject: Subject<'_>, mut scope: Scope) {
        match subject {
            Subject::Shell(text) => self.script(text, scope),
            Subject::Script { text, args } => {
                let bytes = args.iter().map(|arg| footprint(arg)).sum();
                if bytes <= self.budget.share() && self.keep(bytes) {
                    scope.positional = Some(args.iter().map(Arg::literal).collect());
                } else {
                    self.needs_skim = true;
                }
                self.script(text, scope);
            }
            Subject::Argv(words) => self.command_in_pieces(words.iter().map(Arg::literal), &scope),
            Subject::PowerShell(text) => self.powershell(text, &scope),
            Subject::Python(text) => self.python(text, &scope),
            Subject::Code { language } => self.command(&[Arg::literal(language)], &scope),
        }
    }

    /// Applies the rules to `words` alone, whatever else that program would start.
    pub fn decide(&mut self, program: &str, words: &[Arg], scope: &Scope) {
        let call = Call { program, args: &words[1..], scope, context: self.context };
        let mut hits = rules::check(&call, self.skimming);
        if self.context.guarded_repository {
            guarded::add_unlocks(&call, &mut self.unlocks);
            if self.checkouts.len() < MAX_CHECKOUTS {
                self.checkouts.extend(guarded::checkout(&call, words));
            }
        }
        if program == "git" {
            if let Some(change) = git::RemoteChange::of(&call)
                && self.keep(change.bytes())
            {
                self.remotes.apply(change);
            }
            hits.iter_mut()
                .flat_map(|hit| &mut hit.push)
                .for_each(|push| self.remotes.resolve(push));
            hits.retain(|hit| !hit.push.as_ref().is_some_and(git::stays_in_fresh_directory));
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
