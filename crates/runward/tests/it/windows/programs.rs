//! Which files `run_process` starts, and what they are given.

use std::fs;

use serde_json::{Value, json};

use super::{Site, windows_path};
use crate::harness::{assert_fields, text};

fn run(site: &Site, executable: &str, args: &[&str]) -> Value {
    site.act("run_process", json!({"executable": executable, "args": args}))
}

pub fn awkward_words() -> Vec<String> {
    let named = [
        "plain",
        "",
        "two words",
        r#"say "hi""#,
        r"C:\dir with space\",
        r"\\server\share",
        "tab\there",
        "line\nbreak",
        "żółć 日本語 😀",
        "%PATH%",
        "a&b|c>d^e",
        "*",
        "*.*",
        "'single'",
        "--flag=a b",
    ];
    // Every word of up to four of the characters that the quoting rules are about.
    let mut words = vec![String::new()];
    let mut args: Vec<String> = named.map(String::from).into();
    for _ in 0..4 {
        words = words
            .iter()
            .flat_map(|word| ['a', ' ', '"', '\\'].map(|it| format!("{word}{it}")))
            .collect();
        args.extend(words.clone());
    }
    args
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn arguments_arrive_unchanged() {
    let site = Site::new();
    let args = awkward_words();
    site.write("a.txt", "for * to match");
    let given: Vec<&str> = ["args"].into_iter().chain(args.iter().map(String::as_str)).collect();
    let output = site.fixture(&given);
    assert_eq!(text(&output, "stdout").split_terminator('\0').collect::<Vec<_>>(), args);

    let too_long = site.fixture(&["args", &"x".repeat(33_000)]);
    assert_fields(
        &too_long,
        json!({"execution_state": "not_started", "failure_kind": "spawn_failed"}),
    );
    assert!(text(&too_long, "message").contains("32767"), "{too_long}");
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn exe_com_and_extensionless_images_run() {
    let site = Site::new();
    let image = fs::read(site.wine.bin.join("fixture.exe")).unwrap();
    for name in ["old.com", "bare", "tool3.11.exe"] {
        fs::write(site.wine.bin.join(name), &image).unwrap();
    }
    site.write("sub dir/łocal.exe", &image);
    let absolute = windows_path(&site.workspace.join("sub dir/łocal.exe"));
    for name in [
        "FIXTURE.EXE",
        "old",
        "old.com",
        "bare",
        "tool3.11",
        "sub dir/łocal",
        r".\sub dir\łocal.exe",
        &absolute,
    ] {
        assert_fields(
            &run(&site, name, &["args", name]),
            json!({"exit_code": 0, "stdout": format!("{name}\0")}),
        );
    }

    site.write("planted.exe", &image);
    let missing = run(&site, "planted", &["exit", "0"]);
    assert_fields(
        &missing,
        json!({"execution_state": "not_started", "failure_kind": "spawn_failed"}),
    );
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn batch_files_and_other_files_are_refused_before_anything_starts() {
    let site = Site::new();
    let batch = "@echo ran>canary\r\n";
    for name in ["local.bat", "other.CMD", ".bat", "notes.txt", "script"] {
        site.write(name, batch);
    }
    // As Node.js installs it: a shell script, and a batch file beside it.
    fs::write(site.wine.bin.join("npm"), "#!/bin/sh\n").unwrap();
    fs::write(site.wine.bin.join("npm.cmd"), batch).unwrap();
    let names = [
        "./local.bat",
        r".\local",
        "./LOCAL.BAT",
        "./local.bat.",
        "./local.bat ",
        "./other.cmd",
        "./.bat",
        "npm",
        "npm.cmd",
        "./notes.txt",
        "./script",
    ];
    for name in names {
        let refused = json!({
            "execution_state": "not_started", "failure_kind": "unsupported_executable_type", "retry_safe": true,
        });
        assert_fields(&run(&site, name, &["a&echo>canary"]), refused);
    }
    assert_eq!(site.file("canary"), None);

    assert_fields(&run(&site, "cmd", &["/c", "local.bat"]), json!({"exit_code": 0}));
    assert_eq!(site.file("canary").unwrap(), "ran\r\n");
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn exit_codes_input_and_variables_reach_their_ends() {
    let site = Site::new();
    for (code, reported) in [("3", 3), ("259", 259), ("0xC0000005", -1_073_741_819)] {
        let expected = json!({"execution_state": "completed", "exit_code": reported});
        assert_fields(&site.fixture(&["exit", code]), expected);
    }
    assert_fields(&site.fixture(&["cat"]), json!({"exit_code": 0, "stdout": ""}));
    let input = "é\n".repeat(100_000);
    assert!(site.fixture_with(&["cat"], json!({"stdin": input}))["stdout"] == input);

    let open = site.fixture_with(&["cat"], json!({"keep_stdin": true, "wait_secs": 0}));
    site.act("send_input", json!({"job_id": open["job_id"], "input": "one\n", "wait_secs": 0}));
    site.await_output(&open, "one");
    site.act("send_input", json!({"job_id": open["job_id"], "input": "two\n", "close": true}));
    assert_fields(&site.finish(&open), json!({"exit_code": 0, "stdout": "one\ntwo\n"}));

    let own = site.fixture_with(&["env", "TEMP"], json!({"env": {"temp": "日本"}}));
    assert_fields(&own, json!({"stdout": "日本"}));
    assert_fields(&site.fixture(&["env", "RUNWARD_TOKEN"]), json!({"exit_code": 1}));
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn output_written_just_before_the_exit_is_whole() {
    let site = Site::new();
    for lines in [1, 1, 1, 1, 1, 1, 1, 1, 1000, 300_000, 5_000_000] {
        let output = site.fixture(&["flood", &lines.to_string()]);
        assert_fields(&output, json!({"exit_code": 0, "stdout_bytes": 2 * lines}));
    }
}
