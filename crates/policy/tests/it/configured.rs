//! Configured rules and strict mode.

use runward_policy::{Policy, Subject, Verdict};
use runward_protocol::Decision;

use crate::{attached, each, rules};

const RULES: &str = r#"rules = [
    { command = ["git", "push", "--force"], decision = "deny" },
    { command = ["git", "push"], decision = "allow" },
    { command = ["terraform", "apply"], decision = "ask", reason = "changes live infrastructure" },
    { command = ["rm", "-rf", "cache"], decision = "allow" },
    { command = ["sudo"], decision = "allow" },
    { command = ["ls"], decision = "allow" },
    { command = ["javascript"], decision = "deny" },
]"#;

fn policy(strict: bool) -> Policy {
    toml::from_str(&format!("strict = {strict}\n{RULES}")).unwrap()
}

fn judge(line: &str) -> Verdict {
    policy(false).judge(Subject::Shell(line), &attached())
}

#[test]
fn a_rule_matches_the_program_and_its_words_in_order() {
    let table = "/opt/terraform apply x\nterraform -chdir=a apply\nenv terraform -v b apply\nterraform apply; fi";
    each(table, "config:3", judge);
    each("terraform plan apply\necho terraform apply\nterraform\nrm -f -r cache", "", judge);
    each("git -C d push origin --force", "config:1", judge);
    each("rm -rf src cache\nsudo rm -rf d", "recursive-removal", judge);
    assert_eq!(judge("terraform apply").findings[0].reason, "changes live infrastructure");
    assert_eq!(judge("terraform apply; git push --force").decision, Decision::Deny);
    let code = policy(false).judge(Subject::Code { language: "javascript" }, &attached());
    assert_eq!(code.decision, Decision::Deny);
}

#[test]
fn an_allowed_push_is_still_reported() {
    let verdict = judge("git -C d push -u up");
    let [finding] = &verdict.findings[..] else { panic!("{verdict:?}") };
    assert_eq!((verdict.decision, finding.decision), (Decision::Allow, Decision::Allow));
    assert_eq!(finding.push.as_ref().unwrap().remote.as_deref(), Some("up"));
}

#[test]
fn strict_mode_asks_for_all_that_is_not_listed() {
    let judge = |line: &str| policy(true).judge(Subject::Shell(line), &attached());
    each("ls -l | sudo ls\na=1\nf() { ls; }; f\nls &", "", judge);
    each("echo hi\nsudo make\nenv ls\nls $(id)\n(id() { ls; }); id", "strict-unlisted", judge);
    each("\"$CC\" -c a.c", "strict-unknown-command", judge);
    each("ls; fi", "strict-unparsed", judge);
    let code = policy(true).judge(Subject::Code { language: "wasm" }, &attached());
    assert_eq!(rules(&code), "strict-unlisted");
}

#[test]
fn findings_are_bounded_but_hide_no_rule() {
    let noise: String = (0..2000).map(|n| format!("rm -rf d{n}; git push r{n}\n")).collect();
    let verdict = judge(&format!("{noise}terraform apply {}; git push --force", "é".repeat(9999)));
    assert!(verdict.findings.len() < 100);
    assert!(verdict.findings.iter().all(|finding| finding.command.len() < 300));
    assert!(rules(&verdict).ends_with("config:3 config:1"));
    assert_eq!(verdict.decision, Decision::Deny);
    assert_eq!(judge("rm -rf d; rm -rf d").findings.len(), 1);
    assert_eq!(judge("rm -rf $'a\\e[2J'").findings[0].command, "rm -rf a\\u{1b}[2J");
}

#[test]
fn a_bad_table_is_refused() {
    for (text, cause) in [
        ("rules = [{ command = [], decision = 'ask' }]", "must name a program"),
        ("rules = [{ command = [''], decision = 'ask' }]", "must name a program"),
        ("rules = [{ command = ['git push'], decision = 'ask' }]", "one string for each word"),
        ("rules = [{ command = ['a'], decision = 'maybe' }]", "maybe"),
        ("rules = [{ command = ['a'], decision = 'ask', why = '' }]", "why"),
        ("strikt = true", "strikt"),
    ] {
        let error = toml::from_str::<Policy>(text).unwrap_err();
        assert!(error.message().contains(cause), "{text}: {error}");
    }
}

#[test]
fn rules_are_described_in_the_order_they_apply() {
    let described = policy(true).describe();
    assert_eq!((&*described[2].name, &*described[2].commands), ("config:3", "terraform apply"));
    assert_eq!((&*described[7].name, described[7].configured), ("recursive-removal", false));
    assert_eq!(described.last().unwrap().name, "strict-unlisted");
    assert!(Policy::default().describe().iter().all(|rule| !rule.name.starts_with("strict")));
}

#[test]
fn in_strict_mode_a_redirection_asks_if_it_writes_a_file() {
    let policy: Policy =
        toml::from_str("strict = true\nrules = [{command = ['ls'], decision = 'allow'}]").unwrap();
    let judge = |line: &str| policy.judge(Subject::Shell(line), &attached());
    each(
        "ls >out\nls 2>>$f\nls &>out\nls >&out\n{ ls; } >out\n>out\nls <>out",
        "strict-redirection",
        judge,
    );
    each("ls 2>&1 >/dev/null <in\nls >&-\nls > >(ls)", "", judge);
}
