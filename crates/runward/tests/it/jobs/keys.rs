use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use crate::harness::{GATE, Server, assert_fields, wait_until};

#[test]
fn a_resend_after_a_dropped_connection_gets_the_first_result() {
    let server = Server::start();
    let request =
        json!({"command": format!("echo x >>n; {GATE}; echo first"), "idempotency_key": "k"});
    let (address, body) = (server.url.trim_start_matches("http://"), request.to_string());
    let mut connection = TcpStream::connect(address).unwrap();
    let headers = format!(
        "Host: {address}\r\nAuthorization: Bearer {}\r\nContent-Length: {}",
        server.token,
        body.len()
    );
    write!(
        connection,
        "POST /api/v1/sessions/default/run_shell HTTP/1.1\r\n{headers}\r\n\r\n{body}"
    )
    .unwrap();
    wait_until("the job to start", || server.file("n").is_some());
    drop(connection);
    server.open_gate();
    assert_fields(
        &server.act("run_shell", request),
        json!({"stdout": "first\n", "exit_code": 0, "replayed": true}),
    );
    assert_eq!(server.file("n").unwrap(), "x\n");
}

#[test]
fn fifty_simultaneous_requests_run_once() {
    let server = Server::start();
    let barrier = std::sync::Barrier::new(50);
    let send = || {
        barrier.wait();
        server.shell_with("echo x >>n; echo ok", json!({"idempotency_key": "k"}))
    };
    let outputs: Vec<_> = std::thread::scope(|scope| {
        let senders: Vec<_> = (0..50).map(|_| scope.spawn(send)).collect();
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    });
    outputs.iter().for_each(|output| {
        assert_fields(output, json!({"job_id": outputs[0]["job_id"], "stdout": "ok\n"}))
    });
    assert_eq!(outputs.iter().filter(|output| output["replayed"] == true).count(), 49);
    assert_eq!(server.file("n").unwrap(), "x\n");
}

#[test]
fn only_the_work_decides_whether_a_key_conflicts() {
    let server = Server::start();
    let first = server.shell_with("true", json!({"idempotency_key": "k"}));
    let same = json!({"idempotency_key": "k", "wait_secs": 1, "output": "clean", "max_output_bytes": 9, "timeout_secs": 600});
    assert_eq!(server.shell_with("true", same)["job_id"], first["job_id"]);
    for (field, value) in [
        ("command", json!("false")),
        ("env", json!({"A": "b"})),
        ("stdin", json!("x")),
        ("cwd", json!("x")),
    ] {
        let mut request = json!({"command": "true", "idempotency_key": "k"});
        request[field] = value;
        server.send("run_shell", request).error(409, "idempotency_conflict");
    }
    let elsewhere =
        server.in_new_session(json!({})).shell_with("true", json!({"idempotency_key": "k"}));
    assert_ne!(elsewhere["job_id"], first["job_id"]);
}

#[test]
fn a_resend_is_replayed_even_when_it_could_no_longer_start() {
    let mut server = Server::start();
    server.write("sub/f", "");
    let fields = json!({"cwd": "sub", "idempotency_key": "k"});
    server.shell_with("rm f && rmdir ../sub", fields.clone());
    server.launch.args.push("--no-native".into());
    server.restart();
    assert_fields(
        &server.shell_with("rm f && rmdir ../sub", fields),
        json!({"exit_code": 0, "replayed": true}),
    );
}

#[test]
fn not_started_frees_its_key_unless_it_was_cancelled() {
    let server = Server::builder().config("max_concurrent_jobs = 1").start();
    let request = json!({"executable": "./tool", "idempotency_key": "tool"});
    assert_eq!(server.act("run_process", request.clone())["execution_state"], "not_started");
    server.stdout("printf '#!/bin/sh\\necho ran' >tool; chmod +x tool");
    assert_fields(
        &server.act("run_process", request),
        json!({"stdout": "ran\n", "replayed": null}),
    );

    server.start(GATE);
    server.stop(&server.shell_with("touch ran", json!({"idempotency_key": "k", "wait_secs": 0})));
    server.open_gate();
    let resent = server.shell_with("touch ran", json!({"idempotency_key": "k"}));
    assert_fields(&resent, json!({"failure_kind": "cancelled", "replayed": true}));
    assert_eq!(server.file("ran"), None);
}

#[test]
fn a_resend_to_a_destroyed_session_does_not_claim_that_nothing_ran() {
    let server = Server::start();
    let session = server.in_new_session(json!({}));
    session.shell_with("echo ran", json!({"idempotency_key": "k"}));
    session.request("DELETE", &session.session_path("")).ok();
    assert_fields(
        &session.shell_with("echo ran", json!({"idempotency_key": "k"})),
        json!({"stdout": "ran\n", "replayed": true}),
    );
}
