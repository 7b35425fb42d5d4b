//! The tasks extension.

use serde_json::{Value, json};

use super::peer::{CURRENT, Called, Peer, Transport, on_both};
use crate::harness::{GATE, Server, assert_fields, text, wait_for, wait_until};

const TASKS: &str = "io.modelcontextprotocol/tasks";

fn connect(server: &Server, transport: Transport) -> Peer {
    let mut peer = Peer::new(server, transport);
    peer.capabilities = json!({"extensions": {TASKS: {}}});
    peer
}

fn start_task(peer: &mut Peer, command: &str) -> Value {
    let id = peer.send_call("run_shell", json!({"command": command, "wait_secs": 0}));
    let task = peer.await_result(id);
    assert_fields(&task, json!({"resultType": "task", "status": "working"}));
    task
}

fn ask(peer: &mut Peer, method: &str, task: &Value) -> Value {
    peer.result(method, json!({"taskId": task["taskId"]}))
}

fn await_end(peer: &mut Peer, task: &Value) -> Value {
    wait_for("the task to end", || {
        Some(ask(peer, "tasks/get", task)).filter(|task| task["status"] != "working")
    })
}

#[test]
fn a_task_is_its_job_and_outlives_a_killed_server() {
    on_both(|server, transport| {
        let mut peer = connect(server, transport);
        assert!(peer.greet(CURRENT)["capabilities"]["extensions"][TASKS].is_object());
        let task = start_task(&mut peer, &format!("echo x >>n; {GATE}; echo done; exit 3"));

        server.restart();
        peer.follow(server);
        assert_eq!(ask(&mut peer, "tasks/get", &task)["status"], "working");
        server.open_gate();

        let ended = await_end(&mut peer, &task);
        assert_fields(
            &ended,
            json!({"status": "completed", "createdAt": text(&task, "createdAt")}),
        );
        let called = Called::from(&ended["result"]);
        called.assert_says(&["exit_code=3", "done\n"]);
        assert!(!called.is_error);
        assert_eq!(called.data["job_id"], task["taskId"]);
        assert_eq!(server.file("n").unwrap(), "x\n");
    });
}

#[test]
fn cancelling_a_task_stops_its_job_whether_running_or_queued() {
    for transport in [Transport::Stdio, Transport::Http] {
        let server = Server::builder().config("max_concurrent_jobs = 1").start();
        let mut peer = connect(&server, transport);
        let running = start_task(&mut peer, "sleep 300");
        let queued = start_task(&mut peer, "touch canary");
        wait_until("the job to start", || server.host.count("sleep 300") == 1);

        for task in [queued, running] {
            ask(&mut peer, "tasks/cancel", &task);
            assert_eq!(ask(&mut peer, "tasks/get", &task)["status"], "cancelled");
        }
        assert_eq!(server.host.count("sleep 300"), 0);
        assert_eq!(peer.shell("test -e canary").data["exit_code"], 1);
    }
}

#[test]
fn quick_and_interactive_jobs_are_answered_directly() {
    let server = Server::start();
    let mut peer = connect(&server, Transport::Http);
    assert_eq!(peer.shell("echo hi").data["stdout"], "hi\n");
    for field in ["pty", "keep_stdin"] {
        let called = peer.call("run_shell", json!({"command": "cat", field: true, "wait_secs": 0}));
        called.assert_says(&["observation_token"]);
    }
}

#[test]
fn a_task_that_is_unknown_or_another_tenants_is_not_found() {
    let server = Server::start();
    let foreign = server.owner_api.in_new_session(json!({"tenant": "other"}));
    let job = foreign.start(GATE);
    let mut peer = connect(&server, Transport::Http);
    for method in ["tasks/get", "tasks/cancel"] {
        for id in ["job_none", text(&job, "job_id")] {
            let reply = peer.reply(method, json!({"taskId": id}));
            assert_eq!(reply["error"]["code"], -32602, "{reply}");
        }
    }
    assert!(matches!(text(&foreign.job(&job), "execution_state"), "queued" | "running"));
}
