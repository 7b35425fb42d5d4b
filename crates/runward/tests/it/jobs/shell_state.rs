use serde_json::{Value, json};

use crate::harness::{GATE, Server, assert_fields, text};

fn printenv(server: &Server, name: &str) -> Option<String> {
    let output = server.act("run_process", json!({"executable": "printenv", "args": ["-0", name]}));
    text(&output, "stdout").strip_suffix('\0').map(str::to_owned)
}

fn in_shell(server: &Server, command: &str) -> Value {
    server.shell_with(command, json!({"shell_id": "one"}))
}

#[test]
fn exports_last_for_every_kind_of_job_and_across_a_restart_but_the_directory_does_not() {
    let mut server = Server::start();
    server.stdout(r#"mkdir sub; cd sub; export A=$'two\nlines "q" \\ $x 日' GONE=1; LOCAL=1"#);
    server.stdout("unset GONE");
    server.restart();
    assert_eq!(printenv(&server, "A").unwrap(), "two\nlines \"q\" \\ $x 日");
    assert_eq!(
        (printenv(&server, "GONE"), printenv(&server, "LOCAL"), printenv(&server, "OLDPWD")),
        (None, None, None)
    );
    assert_eq!(server.stdout("pwd").trim_end(), server.host.workspace.to_str().unwrap());
    assert_eq!(server.in_new_session(json!({})).stdout("echo ${A-unset}"), "unset\n");
}

#[test]
fn exports_last_however_the_command_ends() {
    let server = Server::start();
    for (number, line) in [
        "export V=0; exit 3",
        "set -e; export V=1; false",
        "trap 'echo bye' EXIT; export V=2; exit 1",
        "set -a; V=3",
        "export V=4; exec >/dev/null 2>&1; printf() { :; }; IFS=x",
        "export V=5; (export V=subshell; sleep 300) & kill $!",
        "export V=6; exec ls",
        "echo 'trap : EXIT' >lib; . ./lib; export V=7",
    ]
    .into_iter()
    .enumerate()
    {
        server.shell(line);
        assert_eq!(printenv(&server, "V").unwrap(), number.to_string(), "{line}");
    }
    assert!(!server.stdout("env").contains("__runward"));
}

#[test]
fn only_what_a_command_changed_is_merged() {
    let server = Server::start();
    server.stdout("export SHARED=old");
    let slow = server.shell_with(
        &format!("{GATE}; export SLOW=1"),
        json!({"wait_secs": 0, "env": {"OWN": "x"}}),
    );
    server.stdout("export SHARED=new");
    server.open_gate();
    server.finish(&slow);
    assert_eq!(server.stdout("echo $SHARED $SLOW ${OWN-unset}"), "new 1 unset\n");
}

#[test]
fn an_export_too_large_to_start_a_program_with_is_dropped() {
    let server = Server::start();
    let output = server.shell(r"export BIG=$(head -c 140000 /dev/zero | tr '\0' x) SMALL=1");
    assert!(text(&output, "message").contains("BIG"), "{output}");
    let many = server.shell("x=$(printf %0100000d 0); for i in $(seq 30); do export M$i=$x; done");
    assert!(text(&many, "message").contains("too large"), "{many}");
    assert_eq!(server.stdout("/bin/true && echo $SMALL"), "1\n");
}

#[test]
fn an_exported_path_finds_the_next_program_and_a_broken_one_can_be_mended() {
    let server = Server::start();
    server.write("venv/bin/python", "#!/bin/sh\necho venv");
    server.write("venv/bin/activate", "export PATH=$PWD/venv/bin:$PATH");
    server.stdout("chmod +x venv/bin/python; . venv/bin/activate");
    assert_eq!(server.act("run_process", json!({"executable": "python"}))["stdout"], "venv\n");
    server.stdout("export PATH=/nonexistent");
    server.stdout("export PATH=/usr/bin:/bin");
    server.stdout("ls");
}

#[test]
#[ignore = "needs Python: scripts/test-with-tools"]
fn activating_a_venv_changes_python() {
    let server = Server::start();
    server.stdout("python3 -m venv --without-pip venv && . venv/bin/activate");
    let prefix = server.act(
        "run_process",
        json!({"executable": "python", "args": ["-c", "import sys; print(sys.prefix)"]}),
    );
    assert_eq!(prefix["stdout"], format!("{}/venv\n", server.host.workspace.display()));
    server.stdout("deactivate");
    assert!(!server.stdout("echo $PATH $VIRTUAL_ENV").contains("workspace/venv"));
}

#[test]
fn functions_that_came_with_exports_from_a_sourced_file_last_until_they_are_unset() {
    let mut server = Server::start();
    server.write("library", "helper() { :; }");
    server.write("activate", "BEFORE=$MODE; OTHER=1; export MODE=on; off() { export MODE=$BEFORE; unset -f off; unset BEFORE; }");
    server.stdout("export MODE=off; own() { :; }");
    server.stdout(". ./library");
    server.stdout(". ./activate");
    server.restart();
    assert_eq!(server.stdout("declare -F; echo $MODE $OTHER"), "declare -f off\non\n");
    server.stdout("off");
    assert_eq!(server.stdout("declare -F; echo $MODE $BEFORE"), "off\n");
}

#[test]
fn a_named_shell_survives_failure_exit_timeout_and_restart() {
    let mut server = Server::start();
    server.write("sub/f", "");
    assert_eq!(in_shell(&server, "f(){ echo $A; }; A=1; cd sub")["exit_code"], 0);
    assert_eq!(in_shell(&server, "set -euo pipefail; false")["exit_code"], 1);
    assert_eq!(in_shell(&server, "exit 3")["exit_code"], 3);
    let timed_out = server.shell_with("sleep 300", json!({"shell_id": "one", "timeout_secs": 0.2}));
    assert_eq!(timed_out["execution_state"], "timed_out");
    server.restart();
    let expected = format!("1\n{}/sub\n", server.host.workspace.display());
    assert_fields(&in_shell(&server, "f; pwd"), json!({"stdout": expected, "stderr": ""}));
}

#[test]
fn a_named_shell_keeps_its_state_to_itself() {
    let server = Server::start();
    in_shell(
        &server,
        "shopt -s extglob\nexport E=e; a=(x 'y z'); declare -Ax m=([k]=$'v\\n'); alias hi='echo hello'; g() { case $1 in +(a)) echo as;; esac; }",
    );
    assert_eq!(
        in_shell(&server, "hi; g aa; printenv E; echo \"${a[1]}${m[k]}\"; unset a E")["stdout"],
        "hello\nas\ne\ny zv\n\n"
    );
    assert_eq!(in_shell(&server, "echo ${a-no} ${E-no}")["stdout"], "no no\n");
    in_shell(&server, "export E=e");
    assert_eq!(server.shell_with("echo ${E-no}", json!({"shell_id": "two"}))["stdout"], "no\n");
    assert_eq!(printenv(&server, "E"), None);
}

#[test]
fn a_named_shells_calls_run_in_order_without_holding_up_others() {
    let server = Server::start();
    server.shell_with(&format!("{GATE}; N=1"), json!({"shell_id": "one", "wait_secs": 0}));
    let second = server.shell_with("echo $N", json!({"shell_id": "one", "wait_secs": 0}));
    assert_eq!(second["execution_state"], "queued");
    server.stdout("touch gate");
    assert_eq!(server.finish(&second)["stdout"], "1\n");
}

#[test]
fn a_named_shell_whose_directory_is_gone_runs_nothing_elsewhere() {
    let server = Server::start();
    in_shell(&server, "mkdir sub; cd sub");
    server.stdout("rmdir sub");
    assert_eq!(in_shell(&server, "touch ran")["execution_state"], "not_started");
    assert_eq!(server.file("ran"), None);
    assert_eq!(
        in_shell(&server, "pwd")["stdout"],
        format!("{}\n", server.host.workspace.display())
    );
}

#[test]
fn posix_mode_does_not_switch_shell_state_off() {
    let server = Server::start();
    server.stdout("export POSIXLY_CORRECT=1");
    assert_eq!(server.stdout("shopt -qo posix && echo ${BASH_ENV-unset}; export A=1"), "unset\n");
    assert_eq!(server.stdout("echo $A"), "1\n");
}

#[test]
fn a_calls_env_hides_a_named_shells_variable_for_that_call_alone() {
    let server = Server::start();
    in_shell(&server, "A=1; mkdir d; cd d");
    assert_eq!(
        server.shell_with("echo $A", json!({"shell_id": "one", "env": {"A": "2"}}))["stdout"],
        "2\n"
    );
    assert_eq!(
        in_shell(&server, "echo $A; cd -")["stdout"],
        format!("1\n{}\n", server.host.workspace.display())
    );
}
