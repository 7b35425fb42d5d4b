//! What the product offers is named on its page.

use runward_protocol::{ACTIONS, ExecutionState, FailureKind};

use super::Page;
use crate::harness::{Host, Server};

#[track_caller]
fn assert_names(page: &str, words: impl IntoIterator<Item = String>) {
    let (prose, words) = (Page::read(page).prose, Vec::from_iter(words));
    assert!(!words.is_empty());
    let missing: Vec<_> = words.iter().filter(|word| !prose.contains(*word)).collect();
    assert!(missing.is_empty(), "{page} lacks {missing:?}");
}

#[test]
fn every_command_is_named() {
    let help =
        String::from_utf8(Host::new().runward(&["--help"]).output().unwrap().stdout).unwrap();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let prose = Page::read("docs/cli.md").prose.replace("`runward ", "`");
    let commands: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"run"), "{help}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        assert!(prose.contains(&format!("`{command}")), "docs/cli.md lacks {command}");
    }
}

#[test]
fn every_tool_state_and_kind_of_failure_is_named() {
    assert_names("docs/mcp.md", ACTIONS.iter().map(|action| format!("`{}`", action.name)));
    assert_names("docs/jobs.md", ExecutionState::ALL.iter().map(|state| format!("`{state}`")));
    assert_names("docs/jobs.md", FailureKind::ALL.iter().map(|kind| format!("`{kind}`")));
}

#[test]
fn every_default_rule_and_metric_is_named() {
    let server = Server::start();
    let policy = server.request("GET", "/api/v1/policy").ok();
    let rules = policy["rules"].as_array().unwrap().iter();
    assert_names(
        "docs/policy.md",
        rules.map(|rule| format!("`{}`", rule["name"].as_str().unwrap())),
    );
    let scrape = String::from_utf8(server.owner_api.try_bytes("GET", "/metrics", &[]).unwrap().1);
    let scrape = scrape.unwrap();
    let families = scrape.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    assert_names("docs/metrics.md", families.map(|(name, _)| format!("`{name}`")));
}
