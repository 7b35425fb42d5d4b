use serde_json::{Value, json};

use crate::harness::{Server, TIMEOUT, assert_fields, text, wait_until};

/// `scripts/test-with-tools` puts a venv with ipykernel and matplotlib first on PATH.
fn cell(server: &Server, code: &str, mut fields: Value) -> Value {
    fields["code"] = code.into();
    fields.as_object_mut().unwrap().entry("wait_secs").or_insert(TIMEOUT.as_secs().into());
    server.act("ipython", fields)
}

fn value(server: &Server, code: &str) -> String {
    text(&cell(server, code, json!({}))["results"][0], "text/plain").to_owned()
}

#[test]
#[ignore = "needs ipykernel: scripts/test-with-tools"]
fn state_lasts_for_each_kernel_even_across_a_restart_of_the_server() {
    let mut server = Server::start();
    let first = cell(
        &server,
        "import sys; x = 6 * 7; print('out'); print('err', file=sys.stderr); x",
        json!({}),
    );
    assert_fields(
        &first,
        json!({"exit_code": 0, "stdout": "out\n", "stderr": "err\n", "results": [{"text/plain": "42"}]}),
    );
    assert!(value(&server, "len?").contains("Return the number of items"));
    let other = cell(&server, "x", json!({"kernel_id": "other"}));
    assert!(other["exit_code"] == 1 && text(&other, "stderr").contains("NameError"), "{other}");
    server.restart();
    server.write("sub/f", "");
    let own = cell(
        &server,
        "import os; print(os.listdir(), os.environ['A'], input())",
        json!({"cwd": "sub", "env": {"A": "b"}, "stdin": "typed\n"}),
    );
    assert_eq!(own["stdout"], "['f'] b typed\n");
    assert_eq!(value(&server, "x, os.listdir(), 'A' in os.environ"), "(42, ['sub'], False)");
    assert_eq!(
        value(&server, &format!("os.access('{}/token', os.R_OK)", server.host.state.display())),
        "False"
    );
}

#[test]
#[ignore = "needs ipykernel and matplotlib: scripts/test-with-tools"]
fn a_plot_comes_back_as_a_png() {
    let output = cell(
        &Server::start(),
        "import matplotlib.pyplot as plt\nplt.plot([1, 4, 9]);",
        json!({"output": "clean", "max_output_bytes": 1000}),
    );
    assert!(text(&output["results"][0], "image/png").starts_with("iVBORw0KGgo"), "{output}");
}

#[test]
#[ignore = "needs ipykernel: scripts/test-with-tools"]
fn a_long_cell_is_a_job_and_a_timeout_or_a_stop_keeps_the_kernel() {
    let server = Server::start();
    assert_eq!(value(&server, "import time; x = 1; x"), "1");
    let sleep = "print('begun', flush=True); time.sleep(300)";
    assert_fields(
        &cell(&server, sleep, json!({"timeout_secs": 3})),
        json!({"execution_state": "timed_out", "stdout": "begun\n"}),
    );
    let (long, next) = (
        cell(&server, sleep, json!({"wait_secs": 0})),
        cell(&server, "x + 1", json!({"wait_secs": 0})),
    );
    server.await_output(&long, "begun");
    assert_eq!(server.job(&next)["execution_state"], "queued");
    assert_eq!(server.stop(&long)["execution_state"], "stopped");
    assert_eq!(server.finish(&next)["results"], json!([{"text/plain": "2"}]));
}

#[test]
#[ignore = "needs ipykernel: scripts/test-with-tools"]
fn a_dead_kernel_is_reported_and_then_replaced_and_a_session_ends_its_own() {
    let server = Server::start();
    let died = cell(&server, "import os; x = 1; os._exit(1)", json!({}));
    assert!(died["exit_code"] == 1 && text(&died, "message").contains("kernel died"), "{died}");
    let fresh = cell(&server, "'x' in dir()", json!({}));
    assert!(
        fresh["results"][0]["text/plain"] == "False" && text(&fresh, "message").contains("new one"),
        "{fresh}"
    );
    let has_kernel = || {
        server.host.processes().iter().any(|process| process.command.contains("ipykernel_launcher"))
    };
    assert!(has_kernel());
    server.request("DELETE", &server.session_path("")).ok();
    wait_until("the kernel to go", || !has_kernel());
}

#[test]
#[ignore = "needs Python: scripts/test-with-tools"]
fn without_ipykernel_the_answer_names_the_command_that_installs_it() {
    let server = Server::start();
    server.stdout("python3 -m venv --without-pip bare && . bare/bin/activate");
    let refusal = server.send("ipython", json!({"code": "1"})).error(422, "adapter_unavailable");
    assert!(
        text(&refusal, "suggestion").contains("pip install ipykernel")
            && refusal["retry_safe"] == true,
        "{refusal}"
    );
}
