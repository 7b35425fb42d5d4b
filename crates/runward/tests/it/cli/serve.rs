use rustix::process::Signal;
use serde_json::Value;

use super::user::{Running, User, text};
use crate::harness::wait_until;

#[test]
fn a_second_server_names_the_first() {
    let user = User::new();
    let first = user.serve(&[]);
    let url = user.json(&["status"])["url"].take();
    let which = format!("{} (pid {})", url.as_str().unwrap(), first.child.id());
    user.cli(&["serve"]).exits(1, &which);
}

#[test]
fn ctrl_c_is_a_clean_stop_and_json_logs_are_json() {
    let user = User::new();
    let server = Running::spawn(&mut user.runward(&["serve", "--log-format", "json"]));
    wait_until("the server to listen", || user.server_file().is_some());
    let url = user.json(&["status"])["url"].take();
    server.signal(Signal::INT);
    let server = server.finish();
    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    let lines: Vec<_> = server.stderr.lines().map(parse).collect();
    assert!(lines.iter().any(|line| line["url"] == url), "{lines:?}");
    assert_eq!(server.success(), "");
    assert!(user.server_file().is_none());
}

#[test]
fn what_cannot_be_honoured_stops_the_start() {
    let user = User::new();
    user.cli(&["serve", "--sandbox", "partial"]).exits(2, "landlock");
    user.cli(&["serve", "--workspace", text(&user.home)]).exits(1, "home");
    user.cli(&["serve", "--config", "missing.toml"]).exits(1, "missing.toml");
}

#[test]
fn no_native_refuses_run() {
    let user = User::new();
    let _server = user.serve(&["--no-native", "--sandbox", "none"]);
    user.run("touch ran").exits(125, "did not run");
    assert!(!user.workspace.join("ran").exists());
}

#[test]
fn status_says_what_a_weak_level_means() {
    let user = User::new();
    let _server = user.serve(&["--sandbox", "none"]);
    assert!(user.cli(&["status"]).success().contains("none (commands can do all that you can)"));
    assert_eq!(user.json(&["status"])["sandbox"], "none");
}

#[test]
fn a_configuration_that_the_running_server_does_not_read_gets_a_warning() {
    let user = User::new();
    let _server = user.serve(&[]);
    std::fs::write(user.root.join("other.toml"), "").unwrap();
    for command in ["jobs", "status"] {
        user.cli(&[command, "--config", "../other.toml"]).exits(0, "other.toml has no effect");
        assert_eq!(user.cli(&[command, "--config", "../config.toml"]).stderr, "");
    }
}
