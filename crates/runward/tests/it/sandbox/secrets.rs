use serde_json::{Value, json};

use super::message;
use crate::harness::{GATE, Server, text, wait_until};

const VALUE: &str = "fake123456";
const MARKER: &str = "[secret:DEPLOY_TOKEN]";

fn granted(extra: &str) -> Server {
    let config = format!("{extra}\n[secrets]\nDEPLOY_TOKEN = {{ from_env = 'DEMO_TOKEN' }}");
    Server::builder().config(&config).env("DEMO_TOKEN", VALUE).start()
}

fn stored_anywhere(server: &Server) -> String {
    let grep = server
        .host
        .program("grep")
        .args(["-rlsF", "-D", "skip", VALUE])
        .arg(&server.host.state)
        .arg(server.host.root.join("server.log"))
        .output();
    String::from_utf8(grep.unwrap().stdout).unwrap()
}

#[test]
fn a_secret_reaches_commands_and_is_masked_even_when_split_between_writes() {
    let server = granted("");
    let job = server.start(&format!("echo ${{#DEPLOY_TOKEN}}; printf ${{DEPLOY_TOKEN::4}}; {GATE}; echo ${{DEPLOY_TOKEN:4}}; env >&2; printf fake"));
    assert_eq!(server.await_output(&job, "10\n")["stdout"], "10\n");
    server.open_gate();
    let output = server.finish(&job);
    assert_eq!(output["stdout"], format!("10\n{MARKER}\nfake"));
    assert!(
        text(&output, "stderr").contains(&format!("DEPLOY_TOKEN={MARKER}"))
            && !text(&output, "stderr").contains("DEMO_TOKEN")
    );
    assert_eq!(stored_anywhere(&server), "");
}

#[test]
fn it_is_masked_in_all_that_is_returned_and_stored_nowhere() {
    let server = granted("max_concurrent_jobs = 1");
    let mut replies: Vec<Value> = vec![
        server.shell_with("echo $DEPLOY_TOKEN", json!({"pty": true})),
        server.shell("export COPY=x$DEPLOY_TOKEN"),
        server.shell_with("V=$DEPLOY_TOKEN; alias a=$DEPLOY_TOKEN", json!({"shell_id": "s"})),
        server.act("run_process", json!({"executable": VALUE})),
        server.shell(&format!("echo {VALUE}")),
        server.shell_with(
            "echo $DEPLOY_TOKEN | grep --color=always 123",
            json!({"output": "clean", "idempotency_key": VALUE}),
        ),
        server
            .post(&server.session_path("/env"), json!({"COPY": VALUE}))
            .error(400, "invalid_arguments"),
        server.request("GET", &server.session_path("/env")).ok(),
    ];
    assert!(message(&replies[1]).contains("COPY") && message(&replies[2]).contains("`V`"));
    let background = server.shell("(exec -a $DEPLOY_TOKEN sleep 300) &");
    wait_until("its label", || {
        server.job(&background)["background"][0]["label"] == format!("{MARKER} 300")
    });
    server.start(GATE);
    let queued = server.shell_with(
        &format!("test $A$(cat) = {VALUE}{VALUE}"),
        json!({"env": {"A": VALUE}, "stdin": VALUE, "wait_secs": 0}),
    );
    assert_eq!(stored_anywhere(&server), "");
    server.open_gate();
    assert_eq!(server.finish(&queued)["exit_code"], 0);
    replies.push(server.act("list_jobs", json!({})));
    replies.iter().for_each(|reply| assert!(!reply.to_string().contains(VALUE), "{reply}"));
    assert_eq!(stored_anywhere(&server), "");
}

#[test]
fn a_queued_command_that_held_a_secret_is_not_run_in_its_masked_form() {
    let mut server = granted("max_concurrent_jobs = 1");
    server.start(GATE);
    let queued = server.start(&format!("echo {VALUE} >ran"));
    server.restart();
    server.open_gate();
    assert_eq!(server.finish(&queued)["failure_kind"], "interrupted");
    assert_eq!(server.file("ran"), None);
}

#[test]
fn another_tenant_does_not_get_it() {
    let server = granted("");
    assert_eq!(
        server
            .owner_api
            .in_new_session(json!({"tenant": "guest"}))
            .stdout("echo ${DEPLOY_TOKEN-absent}"),
        "absent\n"
    );
}
