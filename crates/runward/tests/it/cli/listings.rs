use super::user::{Running, User, finish, text};
use crate::harness::GATE;

#[test]
fn jobs_is_an_aligned_table_that_escapes_what_was_run() {
    let user = User::new();
    user.run("exit 42").exits(42, "");
    user.run(": \x1b[2J\u{9b}\u{202e}").success();
    let table = user.cli(&["jobs"]).success();
    let [header, newest, oldest] = table.lines().collect::<Vec<_>>()[..] else { panic!("{table}") };
    let cell = |row: &str, name| row[header.find(name).unwrap()..].to_owned();
    assert_eq!(cell(newest, "COMMAND"), r": \u{1b}[2J\u{9b}\u{202e}");
    assert_eq!(cell(oldest, "COMMAND"), "exit 42");
    assert!(cell(oldest, "EXIT").starts_with("42 "), "{table}");

    assert!(user.cli(&["jobs", "--json"]).success().is_ascii());
    assert_eq!(user.newest_job()["command"], ": \x1b[2J\u{9b}\u{202e}");
    user.cli(&["jobs", "-n", "1"]).exits(0, "--cursor");
    assert_eq!(user.json(&["jobs", "--state", "running"])["jobs"], serde_json::json!([]));
}

#[test]
fn sessions_and_status_describe_the_server() {
    let user = User::new();
    user.run("true").success();
    let id = user.newest_job()["session_id"].as_str().unwrap().to_owned();
    let table = user.cli(&["sessions"]).success();
    let row = table.lines().find(|row| row.starts_with(&id)).unwrap();
    assert!(row.contains(" owner ") && row.ends_with(text(&user.workspace)), "{table}");
    let list = user.json(&["sessions"]);
    assert_eq!(list["sessions"].as_array().unwrap().len(), table.lines().count() - 1);
    let url = user.server_file().unwrap()["url"].take();
    assert!(user.cli(&["status"]).success().contains(url.as_str().unwrap()));
}

#[test]
fn logs_prints_what_there_is_and_with_f_follows_background_processes() {
    let user = User::new();
    user.run(&format!(r"printf '\e[1mnow\n'; echo err >&2; ({GATE}; echo late) &")).success();
    let id = user.newest_job_id();
    let logs = user.cli(&["logs", &id]);
    assert_eq!((logs.code, &*logs.stdout, &*logs.stderr), (Some(0), "\x1b[1mnow\n", "err\n"));

    let mut follower = Running::spawn(&mut user.runward(&["logs", "-f", &id]));
    assert_eq!(follower.line(), "\x1b[1mnow");
    user.open_gate();
    assert_eq!(follower.finish().success(), "late\n");
}

#[test]
fn stop_ends_a_job_and_its_run() {
    let user = User::new();
    let mut run = user.start("echo up; sleep 300");
    assert_eq!(run.line(), "up");
    let id = user.newest_job_id();
    assert_eq!(user.cli(&["stop", &id]).success(), format!("{id} stopped\n"));
    run.finish().exits(143, "stopped");
    assert_eq!(user.json(&["stop", &id])["stdout"], "up\n");
}

#[test]
fn an_unknown_id_is_named_and_stays_text() {
    let user = User::new();
    for command in [&["stop"][..], &["logs"], &["logs", "-f"]] {
        finish(user.runward(command).arg("../a b?c")).exits(1, "../a b?c");
    }
}

#[test]
fn a_bad_value_is_named_by_its_flag_and_not_as_the_api_would() {
    let user = User::new();
    for (args, code, flag) in [
        (&["jobs", "-n", "0"][..], 2, "--limit"),
        (&["jobs", "--cursor", "x"], 1, "--cursor"),
        (&["run", "--timeout", "0", "true"], 125, "--timeout"),
    ] {
        let refused = user.cli(args);
        refused.exits(code, flag);
        assert!(!refused.stderr.contains("send it again"), "{}", refused.stderr);
    }
}

#[test]
fn proxy_variables_are_ignored() {
    let user = User::new();
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let variables = ["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, &url));
    finish(user.runward(&["jobs"]).envs(variables)).success();
    proxy.set_nonblocking(true).unwrap();
    assert!(proxy.accept().is_err());
}

#[test]
fn bash_accepts_the_completions() {
    let line = r#"source <("$0" completions bash) && complete -p runward"#;
    assert!(finish(&mut User::new().shell(line)).success().contains("_runward"));
}
