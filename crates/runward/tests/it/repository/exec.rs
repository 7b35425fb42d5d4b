//! The `exec` action around its three runtimes, which `embedded` tests.

use serde_json::json;

use crate::harness::{Server, assert_fields, text};

const GREETER: &str = r#"(module (func (export "answer") (result i32) i32.const 42))"#;

#[test]
fn the_first_kind_of_code_that_is_given_runs() {
    let server = Server::builder().args(&["--no-native"]).env("PATH", "").start();
    server.write("m.wasm", wat::parse_str(GREETER).unwrap());
    let mut request = json!({
        "command": "echo command", "files": {"main.js": "console.log('files')"}, "entry": "main.js",
        "source": "console.log('source')", "wasm_path": "m.wasm", "function": "answer",
    });
    for (fields, printed) in [
        (&["command"][..], "command\n"),
        (&["files", "entry"], "files\n"),
        (&["source"], "source\n"),
        (&["wasm_path"], "42\n"),
    ] {
        assert_eq!(server.act("exec", request.clone())["stdout"], printed);
        assert_eq!(server.file("main.js").is_some(), printed != "command\n");
        fields.iter().for_each(|field| _ = request.as_object_mut().unwrap().remove(*field));
    }
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let server = Server::start();
    for (request, status, cause) in [
        (json!({}), 400, "command"),
        (json!({"files": {"a.js": ""}, "entry": "b.js"}), 400, "entry"),
        (json!({"files": {"a.js": ""}}), 400, "entry"),
        (json!({"source": "1", "language": "cobol"}), 400, "language"),
        (json!({"files": {"a.js": "", "x/../../out.js": ""}, "entry": "a.js"}), 403, "out.js"),
    ] {
        let refusal = server.send("exec", request);
        assert!(
            refusal.status == status && text(&refusal.body, "message").contains(cause),
            "{refusal:?}"
        );
        assert_eq!(refusal.body["execution_state"], "not_started");
    }
    assert_eq!(server.stdout("ls -A"), "");
}

#[test]
fn only_a_file_that_exec_wrote_is_replaced_in_an_attached_workspace() {
    let server = Server::start();
    let request = |number: u8| json!({"files": {"lib/n.js": format!("console.log({number})")}, "entry": "lib/n.js"});
    assert_eq!(
        [1, 2].map(|number| server.act("exec", request(number))["stdout"].take()),
        ["1\n", "2\n"]
    );
    server.write("lib/n.js", "console.log(3)");
    server.send("exec", request(4)).error(409, "edit_conflict");
    assert_eq!(server.act("exec", request(3))["stdout"], "3\n");
}

#[test]
fn exports_reach_every_later_kind_of_job() {
    let server = Server::start();
    server.act("exec", json!({"command": "export K=v", "env": {"OWN": "x"}}));
    let script = "console.log(process.env.K, process.env.OWN)";
    assert_eq!(server.act("exec", json!({"source": script}))["stdout"], "v undefined\n");
    assert_eq!(
        server.act("exec", json!({"files": {"a.js": script}, "entry": "a.js"}))["stdout"],
        "v undefined\n"
    );
    assert_eq!(server.stdout("echo $K; export N=native; test $HOME != /"), "v\n");
    assert_eq!(server.act("exec", json!({"command": "echo $K $N"}))["stdout"], "v native\n");
}

#[test]
fn it_is_an_ordinary_job_that_is_keyed_streamed_fed_stopped_and_outlives_the_server() {
    let mut server = Server::start();
    server.write("sub/f", "");
    let request = json!({"command": "pwd; read -r line; echo $line; while :; do :; done", "cwd": "sub", "keep_stdin": true, "idempotency_key": "k", "wait_secs": 0});
    let job = server.act("exec", request.clone());
    server.await_output(&job, "^/sub$");
    server.restart();
    server.act("send_input", json!({"job_id": job["job_id"], "input": "typed\n", "wait_secs": 0}));
    server.await_output(&server.act("exec", request), "typed");
    assert_fields(
        &server.stop(&job),
        json!({"execution_state": "stopped", "stdout": "/sub\ntyped\n"}),
    );
}
