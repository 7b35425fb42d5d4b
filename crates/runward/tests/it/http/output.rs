//! Raw bytes out of a job, and into it.

use std::io::Read;

use serde_json::json;

use super::{Wire, numbers};
use crate::harness::Server;

#[test]
fn a_download_is_the_raw_bytes_and_the_job_route_is_text() {
    let server = Server::start();
    let job = server.job_path(json!({"command": r"printf 'a\0\377\r\n'; printf '\e[1mb' >&2"}));

    let stdout = server.agent(&format!("GET {job}/stdout")).send();
    assert_eq!(stdout.header("content-type"), Some("application/octet-stream"));
    assert_eq!(stdout.header("x-content-type-options"), Some("nosniff"));
    assert_eq!(stdout.bytes(), b"a\0\xff\r\n");
    assert_eq!(server.agent(&format!("GET {job}/stderr")).send().bytes(), b"\x1b[1mb");

    let exact = server.agent(&format!("GET {job}")).ok();
    assert_eq!((&exact["type"], &exact["stderr"]), (&json!("shell_output"), &json!("\u{1b}[1mb")));
    assert_eq!(server.agent(&format!("GET {job}?output=clean")).ok()["stderr"], "b");
    let token = exact["observation_token"].as_str().unwrap();
    assert_eq!(server.agent(&format!("GET {job}?observation_token={token}")).ok()["stderr"], "");
}

#[test]
fn a_download_is_not_capped_like_a_reply() {
    let server = Server::start();
    let job = server.job_path(json!({"command": "seq 1000000", "max_output_bytes": 100}));
    assert!(
        server.agent(&format!("GET {job}/stdout")).send().bytes() == numbers(1_000_000).as_bytes()
    );
    assert_eq!(server.agent(&format!("GET {job}/stderr")).send().bytes(), b"");
}

#[test]
fn ranges() {
    let server = Server::start();
    let job = server.job_path(json!({"command": "printf 0123456789"}));
    let get = |range| server.agent(&format!("GET {job}/stdout")).header("range", range).send();
    for (range, position, bytes) in [
        ("bytes=2-4", "bytes 2-4/10", "234"),
        ("bytes=8-", "bytes 8-9/10", "89"),
        ("bytes=-3", "bytes 7-9/10", "789"),
        ("bytes=9-500", "bytes 9-9/10", "9"),
    ] {
        let reply = get(range);
        assert_eq!((reply.status, reply.header("content-range")), (206, Some(position)));
        assert_eq!(reply.bytes(), bytes.as_bytes());
    }
    assert_eq!(server.agent(&format!("GET {job}/stdout?offset=7")).send().bytes(), b"789");

    let past_the_end = get("bytes=10-");
    assert_eq!(past_the_end.header("content-range"), Some("bytes */10"));
    past_the_end.refused(416, "invalid_arguments", "10 bytes");
    for malformed in ["bytes=4-2", "bytes=0-1,4-5", "lines=1-2"] {
        get(malformed).refused(400, "invalid_arguments", "Range");
    }
}

#[test]
fn output_with_a_gap_never_passes_as_whole() {
    let server = Server::builder().config("max_job_log_bytes = 65536").start();
    let job = server.job_path(json!({"command": "seq 200000"}));
    let written = numbers(200_000).into_bytes();
    let get = |query: &str| server.agent(&format!("GET {job}/stdout{query}"));

    let refusal = get("").send();
    let after_gap: usize = refusal.header("runward-next-offset").unwrap().parse().unwrap();
    let error = refusal.refused(404, "not_found", "dropped");
    let words = error["message"].as_str().unwrap().split(' ');
    let offered: Vec<_> = words.filter(|word| word.starts_with("bytes=")).collect();
    let [head, tail] = offered[..] else { panic!("{error}") };
    let [head, tail] = [head, tail].map(|range| get("").header("range", range).send().bytes());
    assert!(!head.is_empty() && written.starts_with(&head));
    assert!(tail == written[after_gap..]);
    let one_too_many = get("").header("range", format!("bytes=0-{}", head.len()));
    one_too_many.send().refused(404, "not_found", "dropped");

    let mut followed = Vec::new();
    assert!(get("?follow=exit").send().read_to_end(&mut followed).is_err());
    assert!(head.starts_with(&followed));
    let in_the_gap = get(&format!("?follow=exit&offset={}", head.len())).send();
    assert_eq!(in_the_gap.header("runward-next-offset"), Some(&*after_gap.to_string()));
    in_the_gap.refused(404, "not_found", "dropped");
    assert!(get(&format!("?follow=exit&offset={after_gap}")).send().bytes() == tail);
}

#[test]
fn stdin_and_stdout_are_live_and_a_resend_is_harmless() {
    let server = Server::start();
    let job = server.job_path(json!({"command": "cat", "keep_stdin": true, "wait_secs": 0}));
    let write =
        |query, bytes: &[u8]| server.agent(&format!("POST {job}/stdin?{query}")).body(bytes).ok();
    let mut stdout = server.agent(&format!("GET {job}/stdout?follow=exit")).send();

    assert_eq!(write("offset=0", b"\xff\0"), json!({"open": true}));
    let mut echoed = [0; 2];
    stdout.read_exact(&mut echoed).unwrap();
    assert_eq!(&echoed, b"\xff\0");

    write("offset=0", b"\xff\0");
    write("offset=2&close=true", b"end");
    assert_eq!(stdout.bytes(), b"end");
}
