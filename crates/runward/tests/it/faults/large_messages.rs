//! Control characters take six bytes each in JSON. Whatever the server can answer with, a runner's link can carry.

use serde_json::{Value, json};

use crate::harness::assert_fields;
use crate::runners::site::{Site, Way};

crate::runners::each_way!(by_websocket = WebSocket, by_polling = Polling; [
    the_largest_requests_arrive_whole,
]);

/// Just over 256 MiB as JSON.
const REPLY_CHARACTERS: usize = 45_000_000;
/// Just under the limit of a request's body as JSON.
const REQUEST_CHARACTERS: usize = 5_500_000;

/// Checks that `field` is all the control characters, and returns the reply without them: parsing them would be slow.
#[track_caller]
fn large_reply(site: &Site, action: &str, mut fields: Value, field: &str) -> Value {
    fields["max_output_bytes"] = (64 << 20).into();
    let path = site.session_path(&format!("/{action}"));
    let (status, body) = site.try_bytes("POST", &path, fields.to_string().as_bytes()).unwrap();
    let body = String::from_utf8(body).unwrap();
    assert_eq!(status, 200, "{body:.500}");
    let (before, rest) = body.split_once(&format!(r#""{field}":""#)).unwrap();
    let after = rest.strip_prefix(&r"\u0001".repeat(REPLY_CHARACTERS));
    let after = after.unwrap_or_else(|| panic!("`{field}` is not whole: {body:.500}"));
    serde_json::from_str(&format!(r#"{before}"{field}":"{after}"#)).unwrap()
}

#[track_caller]
fn assert_link_never_dropped(site: &mut Site) {
    assert_eq!(site.stdout("echo here"), "here\n");
    assert_eq!(site.runner().log().matches("joined").count(), 1);
}

// A reply this large is slow in a debug build, so each transport carries one kind.
#[test]
fn a_jobs_output_arrives_whole_by_websocket() {
    let mut site = Site::new(Way::WebSocket);
    site.write("data", vec![1; REPLY_CHARACTERS]);
    let request = json!({"command": "cat data", "wait_secs": 300});
    assert_fields(
        &large_reply(&site, "run_shell", request, "stdout"),
        json!({"exit_code": 0, "stdout": "", "truncated": false, "stale": null}),
    );
    assert_link_never_dropped(&mut site);
}

#[test]
fn a_files_content_arrives_whole_by_polling() {
    let mut site = Site::new(Way::Polling);
    site.write("data", vec![1; REPLY_CHARACTERS]);
    assert_fields(
        &large_reply(&site, "read_file", json!({"path": "data"}), "content"),
        json!({"content": "", "truncated": false}),
    );
    assert_link_never_dropped(&mut site);
}

fn the_largest_requests_arrive_whole(way: Way) {
    let mut site = Site::new(way);
    let content = "\u{1}".repeat(REQUEST_CHARACTERS);
    site.act("write_file", json!({"path": "written", "content": content}));
    assert_eq!(site.shell_with("cat >fed", json!({"stdin": content}))["exit_code"], 0);
    assert!(["written", "fed"].iter().all(|name| site.file(name).unwrap() == content));
    assert_link_never_dropped(&mut site);
}
