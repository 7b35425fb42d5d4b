//! How `allow` and `publish` choose a session. The sandbox's tests show what they open.

use serde_json::{Value, json};

use super::user::{User, finish, text};
use crate::harness::Server;

fn allowed_hosts(user: &User) -> Value {
    let list = user.json(&["sessions"]);
    list["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|session| session["allowed_hosts"].clone())
        .collect()
}

#[test]
fn allow_before_any_run_opens_the_host_to_the_session_that_run_will_use() {
    let user = User::new();
    let allowed = user.cli(&["allow", "Example.com"]);
    user.run("true").success();
    let id = user.newest_job()["session_id"].take();
    allowed.exits(0, &format!("opened example.com to session {}", id.as_str().unwrap()));
    assert_eq!(allowed_hosts(&user), json!([[], ["example.com"]]));
}

#[test]
fn elsewhere_the_only_session_is_meant_and_several_need_naming() {
    let user = User::new();
    let _server = user.serve(&[]);
    let at_home = |args: &[&str]| finish(user.runward(args).current_dir(&user.home));
    at_home(&["allow", "a.example.com"]).exits(0, "session default");

    user.run("true").success();
    for args in [["allow", "b.example.com"], ["publish", "8000"]] {
        let unclear = at_home(&args);
        unclear.exits(1, "--session");
        assert_eq!(unclear.stderr.matches(text(&user.workspace)).count(), 2, "{}", unclear.stderr);
    }
    at_home(&["allow", "c.example.com", "--session", "default"]).success();
    user.cli(&["allow", "d.example.com"]).success();
    let to_default = ["a.example.com", "c.example.com", "d.example.com"];
    assert_eq!(allowed_hosts(&user), json!([to_default, ["d.example.com"]]));
}

#[test]
fn what_is_no_host_port_or_session_is_refused() {
    let user = User::new();
    user.cli(&["allow", "https://example.com/simple"]).exits(1, "write example.com");
    user.cli(&["publish", "0"]).exits(2, "PORT");
    assert!(user.server_file().is_none());
    user.cli(&["allow", "example.com", "--session", "ses_x"]).exits(1, "ses_x");
    user.cli(&["publish", "8000", "--session", "ses_x"]).exits(1, "ses_x");
}

#[test]
fn an_agent_opens_nothing_for_itself() {
    let server = Server::start();
    let (allow, publish) = (server.session_path("/allow"), server.session_path("/publish"));
    server.post(&allow, json!({"host": "example.com", "always": true})).error(403, "forbidden");
    server.post(&publish, json!({"port": 8000})).error(403, "forbidden");
    server.owner_api.post(&allow, json!({"host": "a b"})).error(400, "invalid_arguments");
    server.owner_api.post(&publish, json!({"port": 0})).error(400, "invalid_arguments");
    let session = server.request("GET", &server.session_path("")).ok();
    assert_eq!((&session["allowed_hosts"], &session["published"]), (&json!([]), &json!([])));
    assert_eq!(std::fs::read_to_string(&server.host.config).unwrap(), "");
}
