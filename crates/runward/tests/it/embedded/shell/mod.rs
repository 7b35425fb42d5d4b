//! `exec` with `command`.

mod confinement;
pub mod differential;
mod refusals;
mod runaways;
mod signals;

use serde_json::{Value, json};

use crate::harness::{Api, GATE, Server, TIMEOUT, assert_fields, text, wait_until};

#[track_caller]
pub fn exec(api: &Api, mut fields: Value) -> Value {
    fields.as_object_mut().unwrap().entry("wait_secs").or_insert(TIMEOUT.as_secs().into());
    api.act("exec", fields)
}

#[track_caller]
pub fn run(api: &Api, command: &str) -> Value {
    exec(api, json!({"command": command}))
}

#[track_caller]
pub fn assert_prints(api: &Api, command: &str, stdout: &str) {
    assert_fields(&run(api, command), json!({"stderr": "", "stdout": stdout, "exit_code": 0}));
}

#[track_caller]
pub fn assert_says(output: &Value, words: &str) {
    assert!(text(output, "message").contains(words), "no {words:?} in {output}");
}

#[test]
fn it_needs_no_host_program() {
    let server = Server::builder().env("PATH", "").start();
    assert_prints(&server, "mkdir -p logs && echo started > logs/run.log && ls logs", "run.log\n");
    assert_eq!(server.file("logs/run.log").unwrap(), "started\n");
}

#[test]
fn each_call_starts_at_the_top_of_the_workspace() {
    let server = Server::start();
    assert_prints(&server, "mkdir sub; cd sub && pwd", "/sub\n");
    assert_prints(&server, "cd \"$PWD/sub\" && pwd", "/sub\n");
    assert_prints(&server, "echo $PWD $HOME ~ ~/sub; cd ..; pwd", "/ / / /sub\n/\n");
}

#[test]
fn args_are_the_positional_parameters() {
    let output = exec(
        &Server::start(),
        json!({"command": "printf '[%s]' $# \"$@\"", "args": ["a b", "$c"]}),
    );
    assert_fields(&output, json!({"stdout": "[2][a b][$c]"}));
}

#[test]
fn exports_reach_every_later_job() {
    let server = Server::start();
    let home = server.stdout("echo $HOME");
    run(&server, "export K=v GONE=1; LOCAL=1; (export INNER=1); exit 3");
    run(&server, "unset GONE; export HOME=/elsewhere");
    let line = "echo $K $GONE $LOCAL $INNER";
    assert_prints(&server, line, "v\n");
    assert_eq!((server.stdout(line), server.stdout("echo $HOME")), ("v\n".into(), home));
    let script = "console.log(process.env.K)";
    for call in [json!({"source": script}), json!({"files": {"k.js": script}, "entry": "k.js"})] {
        assert_fields(&exec(&server, call), json!({"stdout": "v\n"}));
    }
}

#[test]
fn output_streams_through_a_pipeline_while_it_runs() {
    let server = Server::start();
    let command = format!("{{ echo first; {GATE}; echo last; }} | cat | tr a-z A-Z");
    let job = exec(&server, json!({"command": command, "wait_secs": 0}));
    assert_fields(&server.await_output(&job, "FIRST"), json!({"execution_state": "running"}));
    server.open_gate();
    assert_fields(&server.finish(&job), json!({"stdout": "FIRST\nLAST\n", "exit_code": 0}));
}

#[test]
fn stdin_is_the_jobs() {
    let call = json!({"command": "read a; echo \"<$a>\"; sort", "stdin": "x\nc\nb\n"});
    assert_fields(&exec(&Server::start(), call), json!({"stdout": "<x>\nb\nc\n"}));
}

#[test]
fn a_background_command_does_not_hold_the_call() {
    let server = Server::start();
    assert_prints(&server, &format!("{{ {GATE}; echo late > f; }} & echo early"), "early\n");
    server.open_gate();
    wait_until("the background command", || server.file("f").as_deref() == Some("late\n"));
}

#[test]
fn process_substitution_puts_nothing_in_the_workspace() {
    assert_prints(&Server::start(), "xargs -a <(echo /) ls -A; cat <(echo a)", "a\n");
}

#[test]
fn jq_reads_its_flags_and_streams_its_output() {
    let server = Server::start();
    server.write("in.json", r#"{"b": 1.50, "a": [1]} {"a": {"x": 2}}"#);
    let line = r#"jq -Sc --arg k -v '[., $k, $ARGS.positional]' in.json --args p
        jq -c '.a as [$x] ?// {$x} | [$x, $__loc__.line]' in.json
        jq -e .b in.json; echo $?; jq .a.x in.json 2>&1; jq '.[' in.json 2>/dev/null; echo $?
        jq -n 'repeat(4 / 2)' | head -1"#;
    let printed = r#"[{"a":[1],"b":1.50},"-v",["p"]]
[{"a":{"x":2}},"-v",["p"]]
[1,1]
[2,1]
1.50
null
1
jq: error (at in.json:0): Cannot index array with string ("x")
2
3
2
"#;
    assert_prints(&server, line, printed);
}

#[test]
fn patch_keeps_every_byte_and_takes_the_nearest_place() {
    let server = Server::start();
    server.write("f", b"new\nx\ncaf\xe9\r\nx\n1\n2\n3\nx\ncaf\xe9\r\nx\n");
    server.write("p", b"--- f\n+++ f\n@@ -7,3 +7,3 @@\n x\n-caf\xe9\r\n+th\xe9\r\n x\n");
    let line = r"patch -i p; printf 'new\nx\ncaf\xe9\r\nx\n1\n2\n3\nx\nth\xe9\r\nx\n' | cmp - f
        patch -Rs --no-backup-if-mismatch -i p; cmp f f.orig";
    assert_prints(&server, line, "patching file f\nHunk #1 succeeded at 8 (offset 1 line).\n");
}

#[test]
fn jq_deletes_what_is_named_and_keeps_the_rest() {
    let line = r#"jq -nc '({a: 1, b: 2, c: 3} | del(.a, .x.y)), ([1, 2, 3, 4] | del(.[0, 2])),
        ([range(100) | {a: .}] | del(.[].a) | unique)'
        jq . <<< 0.21291890726713458; printf 'a\r\n' | jq -R ."#;
    assert_prints(
        &Server::start(),
        line,
        "{\"b\":2,\"c\":3}\n[2,4]\n[{}]\n0.21291890726713458\n\"a\\r\"\n",
    );
}

#[test]
fn node_and_wasm_work_in_pipelines() {
    let server = Server::start();
    let add = "(module (func (export \"add\") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1))))";
    server.write("add.wasm", wat::parse_str(add).unwrap());
    server.write(
        "twice.js",
        "#!/usr/bin/env node\nconsole.log(require('fs').readFileSync(0, 'utf8') * 2)",
    );
    assert_prints(&server, "wasm --function add add.wasm 20 1 | node twice.js | tr 4 x", "x2\n");
    assert_prints(
        &server,
        "chmod +x twice.js; echo 4 | ./twice.js; K=v js -p 'process.env.K + \"\\t\"'",
        "8\nv\t\n",
    );
    assert_prints(
        &server,
        "node -e 'console.log(1); process.exit(3)' > /dev/null; echo $?; node <<< 'console.log(5)'",
        "3\n5\n",
    );
}

/// Not compared with bash 5.2, which sometimes loses the status.
#[test]
fn wait_gives_the_status_of_a_process_substitution() {
    let server = Server::start();
    let lines = [
        ("exec 3>&1 > >(tac; exit 5); p=$!; seq 2; exec >&3; wait $p; echo $?", "2\n1\n5\n"),
        ("read -r x < <(echo b; exit 3); wait $!; echo $x $?", "b 3\n"),
        ("{ cat; wait $!; echo $?; } < <(echo a; exit 4)", "a\n4\n"),
    ];
    for (line, stdout) in lines {
        assert_prints(&server, line, stdout);
    }
}

#[test]
fn a_file_that_tar_packed_twice_is_unpacked() {
    let server = Server::start();
    server.stdout("echo data >f; ln f other; tar cf a.tar f f; rm f");
    assert_fields(
        &exec(&server, json!({"command": "tar xf a.tar && cat f"})),
        json!({"exit_code": 0, "stdout": "data\n"}),
    );
}
