//! `debug` and `replay`.

use rustix::process::Signal;
use serde_json::json;

use super::user::{Finished, finish};
use crate::harness::{GATE, Server, text};

fn cli(server: &Server, args: &[&str]) -> Finished {
    finish(&mut server.host.runward(args))
}

#[test]
fn debug_shows_a_record_and_replay_shows_what_differs() {
    let server = Server::start();
    server.write("f", "same\nold\x1b[2J\n");
    let (job, read) = (server.shell("cat f"), server.act("read_file", json!({"path": "f"})));
    let shown = cli(&server, &["debug", text(&job, "job_id")]).success();
    for part in ["command: cat f", "policy: allow", "\nsandbox: ", "took ", "  | old\\u{1b}[2J\n"] {
        assert!(shown.contains(part), "no {part} in {shown}");
    }
    for id in [text(&job, "job_id"), text(&read, "action_id")] {
        server.write("f", "same\nold\x1b[2J\n");
        assert!(cli(&server, &["debug", id, "--json"]).success().contains(r#""request": {"#));
        assert!(cli(&server, &["replay", id]).success().contains("the same result"));
        server.write("f", "same\nnew\n");
        let differs = cli(&server, &["replay", id]).success();
        assert!(differs.contains(":\n  - old\\u{1b}[2J\n  + new\n"), "{differs}");
    }
    cli(&server, &["debug", "act_x"]).exits(1, "act_x");
}

#[test]
fn replay_needs_what_was_erased_and_goes_through_the_policy() {
    let server = Server::start();
    let fed = server.shell_with("cat; echo $A", json!({"stdin": "in", "env": {"A": "b"}}));
    let id = text(&fed, "job_id");
    cli(&server, &["replay", id]).exits(1, "--env A=VALUE --stdin FILE");
    server.write("input", "in");
    let again = cli(&server, &["replay", id, "--stdin", "input", "--env", "A=b"]).success();
    assert!(again.contains("the same result"), "{again}");

    let removal = json!({"command": "rm -rf d", "approved": true});
    let removed = server.owner_api.act("run_shell", removal);
    server.write("d/canary", "");
    cli(&server, &["replay", text(&removed, "job_id")]).exits(1, "runward approve apr_");
    assert!(server.file("d/canary").is_some());
}

#[test]
fn replaying_an_unknown_outcome_takes_force() {
    let server = Server::start();
    let job = server.start(&format!("echo ran >>runs; echo up; {GATE}"));
    server.await_output(&job, "up");
    server.host.supervisors().iter().for_each(|supervisor| supervisor.signal(Signal::KILL));
    assert_eq!(server.finish(&job)["execution_state"], "outcome_unknown");
    server.open_gate();
    cli(&server, &["replay", text(&job, "job_id")]).exits(1, "--force");
    assert_eq!(server.file("runs").unwrap(), "ran\n");
    let forced = cli(&server, &["replay", text(&job, "job_id"), "--force"]).success();
    assert!(forced.contains("  - outcome_unknown\n  + completed\n"), "{forced}");
    assert_eq!(server.file("runs").unwrap(), "ran\nran\n");
}
