//! What a model meets: text and images within a cap, and arguments as models write them.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::peer::{Peer, Transport, on_both};
use crate::harness::Server;

const CAP: usize = 20 << 10;

#[test]
fn a_result_is_text_alone_and_the_list_is_small() {
    on_both(|server, transport| {
        let mut peer = Peer::for_model(server, transport);
        let called = peer.shell("echo hi");
        assert_eq!(called.data, Value::Null);
        called.assert_says(&["[stdout]\nhi\n"]);
        assert!(!peer.tool_names().contains(&"list_runners".into()));
        // Waits are cut to what clients put up with, and so never out of range.
        assert!(!peer.call("run_shell", json!({"command": "true", "wait_secs": 900})).is_error);
    });
}

#[test]
fn placeholders_mean_absent_and_a_misspelt_field_is_refused() {
    let server = Server::start();
    let mut peer = Peer::for_model(&server, Transport::Http);
    let job = json!({"command": "echo a >f", "shell_id": "", "idempotency_key": "", "cwd": "", "resource": "",
        "env": null, "timeout_secs": 0, "wait_for_previous": true});
    let job = peer.call("run_shell", job);
    let id = job.word("job_id");
    for (tool, arguments) in [
        ("read_file", json!({"path": "f", "line_range": []})),
        ("edit_file", json!({"path": "f", "old_text": "a", "new_text": "b", "diff": ""})),
        (
            "edit_file",
            json!({"path": "f", "old_text": "", "new_text": "", "diff": "@@\n-b\n+c\n+d\n"}),
        ),
        ("edit_file", json!({"path": "f", "old_text": "d\n", "new_text": ""})),
        ("write_file", json!({"path": "empty", "content": ""})),
        ("exec", json!({"command": "", "source": "1", "files": {}, "entry": ""})),
        ("observe_jobs", json!({"jobs": [{"job_id": id, "observation_token": ""}], "pattern": ""})),
        ("read_output", json!({"job_id": id, "line_range": [1, 2], "offset": 0, "pattern": ""})),
    ] {
        let called = peer.call(tool, arguments);
        assert!(!called.is_error && !called.text.contains("error"), "{tool}: {}", called.text);
    }
    assert_eq!(server.file("f").unwrap(), "c\n");
    peer.call("run_shell", json!({"command": "true", "shel_id": ""}))
        .assert_says(&["`shel_id`: unknown field"]);
}

#[test]
fn every_reply_is_within_its_cap() {
    let server = Server::start();
    let mut peer = Peer::new(&server, Transport::Http);
    server.stdout("mkdir many; touch many/a-rather-long-name-of-a-file-{1..2000}; for n in {1..12}; do seq 9000 >f$n; done");
    let jobs = [0; 8].map(|_| json!({"job_id": server.shell("seq 99999")["job_id"]}));
    let deletions: String = (1..=12).map(|n| format!("*** Delete File: f{n}\n")).collect();
    for (tool, arguments, part) in [
        ("list_files", json!({"path": "many"}), "truncated"),
        ("observe_jobs", json!({"jobs": jobs}), "99999"),
        (
            "edit_file",
            json!({"diff": format!("*** Begin Patch\n{deletions}*** End Patch\n")}),
            "[deleted] f12",
        ),
        ("list_changes", json!({"diff": true}), "files="),
    ] {
        let called = peer.call(tool, arguments);
        called.assert_says(&[part]);
        assert!(called.text.len() <= CAP && called.data.to_string().len() <= 2 * CAP, "{tool}");
    }
}

#[test]
fn an_image_that_a_model_would_reject_is_withheld() {
    let server = Server::start();
    let png = |height: u32| {
        let header = [
            &b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\n"[..],
            &height.to_be_bytes(),
            b"\x08\x02\0\0\0",
        ];
        [&header.concat()[..], b"....\0\0\0\0IDAT....\0\0\0\0IEND\xae\x42\x60\x82"].concat()
    };
    server.write("tall.png", png(9000));
    server.write("cut.png", &png(10)[..45]);
    let mut peer = Peer::for_model(&server, Transport::Http);
    peer.call("read_file", json!({"path": "tall.png"})).assert_says(&["10 by 9000"]);
    peer.call("read_file", json!({"path": "cut.png"})).assert_says(&["cut short"]);
}

#[test]
fn a_line_separator_is_escaped_on_the_wire() {
    let server = Server::start();
    let mut bridge =
        server.host.runward(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let call = json!({"name": "run_shell", "arguments": {"command": r"printf 'a\342\200\250b'"}});
    let mut lines = BufReader::new(bridge.stdout.take().unwrap()).lines();
    let replies = [("initialize", hello), ("tools/call", call)].map(|(method, params)| {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        writeln!(bridge.stdin.as_mut().unwrap(), "{request}").unwrap();
        lines.next().unwrap().unwrap()
    });
    assert!(replies[1].contains(r"a\u2028b"), "{}", replies[1]);
    bridge.kill().and_then(|()| bridge.wait()).unwrap();
}

#[test]
fn a_client_that_does_not_answer_leaves_the_policys_reason() {
    let server = Server::start();
    let mut peer = Peer::for_model(&server, Transport::Stdio);
    peer.capabilities = json!({"elicitation": {}});
    peer.greet("2025-06-18");
    let id = peer.send_call("run_shell", json!({"command": "git push --force"}));
    let asked = peer.await_message(|message| message["method"] == "elicitation/create");
    peer.wire.send(
        "2025-06-18",
        &json!({"jsonrpc": "2.0", "id": asked["id"], "result": {"action": "cancel"}}),
    );
    let said = peer.await_result(id).to_string();
    assert!(
        said.contains("gave no answer") && said.contains("overwrite or delete history"),
        "{said}"
    );
}
