use serde_json::{Value, json};

use crate::harness::{GATE, Server, assert_fields, text, wait_until};

fn read(server: &Server, job: &Value, mut fields: Value) -> Value {
    fields["job_id"] = job["job_id"].clone();
    server.act("read_output", fields)
}

#[test]
fn the_end_of_a_long_line_is_in_the_reply() {
    let output = Server::start().shell_with(
        "printf '%0500000d\\n' 0; echo FAILED; exit 1",
        json!({"max_output_bytes": 16384}),
    );
    assert_fields(&output, json!({"truncated": true, "exit_code": 1, "stdout_bytes": 500_008}));
    let stdout = text(&output, "stdout");
    assert!(
        stdout.len() <= 16384 && stdout.ends_with("FAILED\n") && stdout.contains("read_output")
    );
}

#[test]
fn the_middle_can_be_read_and_searched_without_a_rerun() {
    let server = Server::start();
    let job = server.shell("echo x >>runs; seq 1000000");
    assert_fields(&job, json!({"truncated": true, "stdout_bytes": 6_888_896}));
    assert!(
        text(&job, "stdout").starts_with("1\n2\n")
            && text(&job, "stdout").ends_with("999999\n1000000\n")
    );
    assert_eq!(
        read(&server, &job, json!({"line_range": [500_000, 500_001]}))["content"],
        "500000\n500001\n"
    );
    assert_eq!(read(&server, &job, json!({"pattern": "^654321$"}))["content"], "654321:654321\n");

    let (mut whole, mut offset) = (String::new(), json!(0));
    while offset != 6_888_896 {
        let mut page = read(&server, &job, json!({"stream": "stdout", "offset": offset}));
        whole += text(&page, "content");
        offset = page["next_offset"].take();
    }
    assert!(whole.lines().map(|line| line.parse::<u32>().unwrap()).eq(1..=1_000_000));
    assert_eq!(server.file("runs").unwrap(), "x\n");
}

#[test]
fn a_gibibyte_gives_a_bounded_reply_and_stays_within_the_quota() {
    let server = Server::start();
    let output = server.shell("head -c 1G /dev/zero | tr '\\0' x; echo; echo end");
    assert_fields(
        &output,
        json!({"exit_code": 0, "truncated": true, "stdout_bytes": (1_u64 << 30) + 5}),
    );
    assert!(
        text(&output, "stdout").len() <= 1 << 20 && text(&output, "stdout").ends_with("x\nend\n")
    );
    let du =
        server.host.program("du").arg("-sk").arg(server.host.state.join("logs")).output().unwrap();
    let kibibytes: u64 =
        String::from_utf8(du.stdout).unwrap().split('\t').next().unwrap().parse().unwrap();
    assert!(kibibytes <= (256 << 10) + 128, "{kibibytes} KiB");
}

#[test]
fn a_character_split_between_observations_comes_out_whole() {
    let server = Server::start();
    let job = server.start(&format!("printf 'a\\xe6'; {GATE}; printf '\\x97\\xa5'"));
    wait_until("the first half", || server.job(&job)["stdout_bytes"] == 2);
    let first = server.job(&job);
    assert_eq!(first["stdout"], "a");
    let jobs = json!([{"job_id": job["job_id"], "observation_token": first["observation_token"]}]);
    assert_eq!(
        server.act("observe_jobs", json!({"jobs": jobs, "wait_secs": 0.05}))["wake_reason"],
        "timeout"
    );
    server.open_gate();
    assert_eq!(
        server.act("observe_jobs", json!({"jobs": jobs, "until": "exit"}))["jobs"][0]["stdout"],
        "日"
    );
}

#[test]
fn text_is_decoded_in_the_contracts_order() {
    let server = Server::start();
    assert_eq!(server.stdout("printf '€%.0s' $(seq 100000)"), "€".repeat(100_000));
    assert_eq!(server.stdout(r"printf '\xff\xfeo\0k\0'"), "ok");
    assert_eq!(server.stdout(r"printf '\xef\xbb\xbfok'"), "ok");
    assert_eq!(server.stdout(r"printf 'a\xffb\r\n'"), "a\u{fffd}b\r\n");
}

#[test]
fn a_legacy_code_page_applies_to_lines_that_are_not_utf8() {
    for (config, bytes, expected) in [
        ("'gbk'", r"\xc4\xe3\xba\xc3", "你好"),
        ("936", r"\xc4\xe3", "你"),
        ("'cp437'", r"\x82\xdb", "é█"),
    ] {
        let server = Server::builder().config(&format!("output_encoding = {config}")).start();
        assert_eq!(
            server.stdout(&format!("echo 日本; printf '{bytes}'")),
            format!("日本\n{expected}")
        );
    }
}

#[test]
fn clean_shows_a_redrawn_line_as_it_last_looked_and_the_log_stays_whole() {
    let server = Server::start();
    let job = server.shell_with(
        r"for i in $(seq 5000); do printf '\r\e[32m%d\e[0m' $i; done",
        json!({"output": "clean"}),
    );
    assert_fields(&job, json!({"stdout": "5000", "truncated": false}));
    let raw: String = (1..=5000).map(|number| format!("\r\x1b[32m{number}\x1b[0m")).collect();
    let path = format!("/api/v1/jobs/{}/stdout", text(&job, "job_id"));
    assert_eq!(server.try_bytes("GET", &path, &[]).unwrap(), (200, raw.into_bytes()));
}
