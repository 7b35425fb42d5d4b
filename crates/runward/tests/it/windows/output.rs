//! A Windows runner's output, as a Linux server shows it.

use serde_json::{Value, json};

use super::{Site, Wine};
use crate::harness::{assert_fields, text, wait_until};

/// Has the job write one byte at a time, and gives what an observation after each showed, and one after the end.
fn observed_bytewise(site: &Site, bytes: &[u8], mode: &str) -> Vec<String> {
    let job = site.fixture_with(&["cat"], json!({"keep_stdin": true, "wait_secs": 0}));
    let stdin = format!("/api/v1/jobs/{}/stdin", text(&job, "job_id"));
    let (mut token, mut pieces) = (job["observation_token"].clone(), Vec::new());
    let mut observe = || {
        let jobs = json!([{"job_id": job["job_id"], "observation_token": token}]);
        let observed =
            site.act("observe_jobs", json!({"jobs": jobs, "wait_secs": 0, "output": mode}));
        token = observed["jobs"][0]["observation_token"].clone();
        pieces.push(text(&observed["jobs"][0], "stdout").to_owned());
    };
    for (sent, byte) in (1_u64..).zip(bytes) {
        assert_eq!(site.try_bytes("POST", &stdin, &[*byte]).unwrap().0, 200);
        wait_until("the byte to come back", || site.job(&job)["stdout_bytes"] == sent);
        observe();
    }
    site.act("send_input", json!({"job_id": job["job_id"], "close": true}));
    site.finish(&job);
    // Returns once the job is closed, when nothing is held back any more.
    site.stop(&job);
    observe();
    pieces
}

#[track_caller]
fn assert_any_split_gives(site: &Site, bytes: &[u8], expected: &str) {
    for mode in ["exact", "clean"] {
        assert_eq!(observed_bytewise(site, bytes, mode).concat(), expected, "{mode}: {bytes:x?}");
    }
}

fn print(site: &Site, bytes: &[u8], fields: Value) -> Value {
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    site.fixture_with(&["bytes", &hex], fields)
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn code_page_437_and_unicode_survive_a_split_at_every_byte() {
    let site = Site::new();
    assert_any_split_gives(&site, b"caf\x82 \xc9\xcd\xbb\r\n\xe1", "café ╔═╗\nß");
    // The bytes of the last letter are those of CR and LF.
    let (written, shown) = ("é中😀\r\n\u{a0d}", "é中😀\n\u{a0d}");
    assert_any_split_gives(&site, written.as_bytes(), shown);
    let with_bom = format!("\u{feff}{written}");
    assert_any_split_gives(&site, with_bom.as_bytes(), shown);
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = with_bom.encode_utf16().flat_map(to_bytes).collect();
        assert_any_split_gives(&site, &bytes, shown);
    }
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn code_page_936_survives_a_split_at_every_byte() {
    let site = Site::on(Wine::with_locale("zh_CN"));
    // The second byte of the third character is a backslash, and the next line is UTF-8.
    let bytes = [b"\xd6\xd0\xce\xc4\x81\x5c\r\n", "中文\r\n".as_bytes(), b"\xba\xc3"].concat();
    assert_any_split_gives(&site, &bytes, "中文乗\n中文\n好");
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_cr_waits_to_see_whether_it_is_alone() {
    let pieces = observed_bytewise(&Site::new(), b"a\r\nb\rc\r", "exact");
    assert_eq!(pieces, ["a", "", "\n", "b", "", "\rc", "", "\r"]);
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn every_route_follows_the_runners_rules() {
    let site = Site::new();
    let (bytes, shown) = (b"caf\x82\r\n1%\r2%\r\n", "café\n1%\r2%\n");
    let job = print(&site, bytes, json!({}));
    let id = text(&job, "job_id");
    for reply in [&job, &site.job(&job), &site.finish(&job), &site.stop(&job)] {
        assert_fields(reply, json!({"stdout": shown, "stdout_bytes": bytes.len()}));
    }
    for (mut fields, content) in [
        (json!({}), shown),
        (json!({"line_range": [1, 1]}), "café\n"),
        (json!({"pattern": "é$"}), "1:café\n"),
        (json!({"output": "clean"}), "café\n2%\n"),
    ] {
        fields["job_id"] = id.into();
        assert_eq!(site.act("read_output", fields)["content"], content);
    }
    let get = |route| site.try_bytes("GET", &format!("/api/v1/jobs/{id}/{route}"), &[]).unwrap().1;
    let events = String::from_utf8(get("events")).unwrap();
    assert!(events.contains(&json!(shown).to_string()), "{events}");
    assert_eq!(get("stdout"), bytes);

    assert_eq!(site.server.stdout(r"printf 'caf\202\r\n'"), "caf\u{fffd}\r\n");
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn the_cap_counts_decoded_text() {
    let site = Site::new();
    // 200 bytes fit the cap, and the 600 that they become do not.
    let grown = print(&site, &[0xcd; 200], json!({"max_output_bytes": 256}));
    assert_fields(&grown, json!({"truncated": true, "stdout_bytes": 200}));
    let shown = text(&grown, "stdout");
    assert!(shown.len() <= 256 && shown.starts_with('═') && shown.ends_with('═'), "{shown}");

    let shrunk = print(&site, &b"\r\n".repeat(200), json!({"max_output_bytes": 256}));
    assert_fields(&shrunk, json!({"truncated": false, "stdout": "\n".repeat(200)}));
}
