//! The policy, through its public interface. No command here is ever run.

mod allocator;
mod configured;
mod defaults;
mod git;
mod grammar;
mod languages;
mod limits;
mod memory;

use std::path::Path;

use runward_policy::{Context, Policy, Subject, Verdict};

fn attached() -> Context<'static> {
    let workspace = Path::new("/home/me/project");
    Context {
        workspace,
        cwd: Some(workspace),
        attached: true,
        sealed: false,
        private_tmp: true,
        guarded_repository: true,
        stdin: None,
    }
}

fn judge(line: &str, context: &Context<'_>) -> Verdict {
    Policy::default().judge(Subject::Shell(line), context)
}

/// The distinct rules that fired, in order, with spaces between.
fn rules(verdict: &Verdict) -> String {
    let mut names: Vec<_> = verdict.findings.iter().map(|finding| &*finding.rule).collect();
    names.dedup();
    names.join(" ")
}

/// Checks each line of `table`, where ⏎ is a newline, and reports all the wrong ones together.
#[track_caller]
fn each(table: &str, expected: &str, judge: impl Fn(&str) -> Verdict) {
    let lines = table.lines().map(str::trim).filter(|line| !line.is_empty());
    let wrong: Vec<_> = lines
        .map(|line| (line, rules(&judge(&line.replace('⏎', "\n")))))
        .filter(|(_, fired)| fired != expected)
        .map(|(line, fired)| format!("{line}  =>  [{fired}]"))
        .collect();
    assert!(wrong.is_empty(), "expected [{expected}]:\n{}", wrong.join("\n"));
}

fn argv(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}
