//! Programs that never stop.

use serde_json::json;

use super::{assert_prints, exec, source};
use crate::harness::{Server, assert_fields, text};

#[test]
fn spinning_and_endless_writing_end_at_the_timeout() {
    let server = Server::start();
    for code in [
        "for (;;) try { for (;;); } catch {}",
        "/(a+)+$/.test('a'.repeat(99) + 'b')",
        "(function again() { process.nextTick(again); })()",
        "for (;;) console.log('more')",
    ] {
        let output = exec(&server, json!({"source": code, "timeout_secs": 1}));
        assert_fields(&output, json!({"execution_state": "timed_out"}));
    }
    assert_prints(&server, "console.log(1)", "1\n");
}

#[test]
fn endless_recursion_is_a_range_error() {
    let server = Server::start();
    for code in [
        "(function f() { f(); })()",
        "(async function f() { await f(); })()",
        "JSON.parse('['.repeat(1e6))",
        "({ toString() { return [this].join(); }, get x() { return [1].map(() => this.x); } }).x",
    ] {
        let output = source(&server, code);
        assert_eq!(output["exit_code"], 1, "{output}");
        assert!(text(&output, "stderr").starts_with("RangeError: Maximum call stack"), "{output}");
    }
}

#[test]
fn endless_allocation_ends_at_the_memory_limit() {
    let server = Server::builder().config("[limits]\nmemory_bytes = 60_000_000").start();
    for code in [
        "const all = []; for (;;) all.push(Buffer.alloc(1e6))",
        "for (let list; ; ) list = { list }",
        "await 0; const all = []; for (;;) all.push([all.length])",
        "(function f() { Promise.resolve().then(() => { f(); f(); }); })()",
    ] {
        assert_fields(&source(&server, code), json!({"failure_kind": "memory_limit"}));
    }
    assert_prints(&server, "console.log(1)", "1\n");
}

#[test]
fn a_closed_pipe_lets_the_turn_finish_and_fails_a_later_one() {
    let server = Server::start();
    let run = |program| {
        let command = format!("node -e '{program}' | head -1; echo ${{PIPESTATUS[0]}}");
        exec(&server, json!({"command": command}))
    };
    let output = run(
        r#"for (let i = 0; i < 5e4; i++) console.log("line"); fs.writeFileSync("done", "yes")"#,
    );
    assert_fields(&output, json!({"stdout": "line\n0\n", "stderr": ""}));
    assert_eq!(server.file("done").unwrap(), "yes");
    for endless in [
        r#"setInterval(() => console.log("line"))"#,
        r#"stream.Readable.from(function* () { for (;;) yield "line\n" }()).pipe(process.stdout)"#,
    ] {
        let output = run(endless);
        assert_fields(&output, json!({"stdout": "line\n1\n"}));
        assert!(output["stderr"].as_str().unwrap().contains("EPIPE"), "{output}");
    }
}
