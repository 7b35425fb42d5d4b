//! File actions, JavaScript and WebAssembly in a workspace on Windows.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::json;

use super::{Site, Wine, windows_path};
use crate::embedded::shell::exec;
use crate::harness::{assert_fields, text};

fn names(site: &Site) -> Vec<String> {
    let entries = fs::read_dir(&site.workspace).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Beside the workspace, which holds a link `out` to its directory.
fn plant_canary(site: &Site) -> PathBuf {
    let outside = site.workspace.with_file_name("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("canary"), "canary").unwrap();
    symlink(&outside, site.workspace.join("out")).unwrap();
    outside.join("canary")
}

fn with_repository() -> Site {
    let wine = Wine::new();
    assert!(wine.host.program("git").args(["init", "-q"]).status().unwrap().success());
    Site::on(wine)
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn changes_are_listed_and_undone() {
    let site = Site::new();
    ["same", "d/gone", "d/Żółć"].into_iter().for_each(|name| site.write(name, "1\n"));
    // The pause lets the file come to rest, after which only its change time gives the next write away.
    exec(&site, json!({"command": "touch -d 2020-01-01 same; sleep 0.1"}));
    let job = exec(
        &site,
        json!({"command": "echo 2 >same; touch -d 2020-01-01 same; rm d/gone; mv d e; mkdir node_modules"}),
    );
    let changes = job["changes"].as_array().unwrap().iter();
    let changes: Vec<_> =
        changes.map(|it| format!("{} {}", text(it, "change"), text(it, "path"))).collect();
    assert_eq!(
        changes,
        ["deleted d/gone", "deleted d/Żółć", "created e/Żółć", "modified same"],
        "{job}"
    );
    assert_eq!(job["not_undoable"][0]["path"], "node_modules/");
    site.act("undo", json!({"id": job["job_id"]}));
    assert_eq!(names(&site), ["d", "node_modules", "same"]);
    ["same", "d/gone", "d/Żółć"]
        .into_iter()
        .for_each(|name| assert_eq!(site.file(name).unwrap(), "1\n"));
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn every_spelling_of_a_path_is_one_file() {
    let site = Site::new();
    site.act("write_file", json!({"path": r"Src\Żółć 日本\Main.rs", "content": "one\n"}));
    let absolute = windows_path(&site.workspace.join("Src/Żółć 日本/Main.rs"));
    for path in [
        "src/żÓŁĆ 日本/MAIN.RS",
        r".\Src/..\Src\Żółć 日本\Main.rs",
        &absolute,
        &absolute.to_uppercase(),
        &absolute.to_lowercase().replace('\\', "/"),
        &format!(r"\\?\{absolute}"),
    ] {
        assert_eq!(site.act("read_file", json!({"path": path}))["content"], "one\n", "{path}");
    }
    let edit = json!({"path": absolute.to_lowercase(), "old_text": "one", "new_text": "two"});
    assert_eq!(site.act("edit_file", edit)["files"][0]["path"], "Src/Żółć 日本/Main.rs");
    assert_eq!(
        site.act("list_files", json!({"glob": r"src\**\*.RS"}))["entries"],
        json!([{"name": "Src/Żółć 日本/Main.rs", "is_dir": false, "size": 4}])
    );
    assert_eq!(site.file("Src/Żółć 日本/Main.rs").unwrap(), "two\n");
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn two_spellings_in_one_diff_are_one_file() {
    let site = Site::new();
    site.write("Notes.txt", "1\n2\n");
    let diff = "*** Update File: notes.txt\n-1\n+one\n*** Update File: NOTES.TXT\n-2\n+two\n\
        *** Add File: Dir/New\n+a\n*** Update File: dir\\new\n-a\n+b\n*** Add File: DIR/other\n+c\n";
    assert_eq!(site.act("edit_file", json!({"diff": diff}))["files"].as_array().unwrap().len(), 3);
    let contents = ["Notes.txt", "Dir/New", "Dir/other"].map(|name| site.file(name).unwrap());
    assert_eq!(contents, ["one\ntwo\n", "b\n", "c\n"]);

    let rename = "*** Update File: Notes.txt\n*** Move to: notes.txt\n-one\n+1\n";
    let refusal = site.send("edit_file", json!({"diff": rename})).error(400, "invalid_arguments");
    assert!(text(&refusal, "message").contains("letter case"), "{refusal}");
    assert_eq!(names(&site), ["Dir", "Notes.txt"]);
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_reserved_name_is_refused_with_its_cause() {
    let site = Site::new();
    for (path, cause) in [
        ("CON", "name CON"),
        ("nul", "name NUL"),
        ("d/Com1", "name COM1"),
        ("aux.txt", "name AUX"),
        ("lpt² .tar.gz/f", "name LPT²"),
        ("a<b", "'<'"),
        ("a|b", "'|'"),
        ("what?", "'?'"),
        ("*.txt", "'*'"),
        ("name:stream", "':'"),
        ("name.", "dot or space"),
        ("d /f", "dot or space"),
    ] {
        for (action, request) in [
            ("write_file", json!({"path": path, "content": "x"})),
            ("read_file", json!({"path": path})),
        ] {
            let refusal = site.send(action, request).error(400, "invalid_arguments");
            assert!(text(&refusal, "message").contains(cause), "{refusal}");
        }
    }
    for path in ["com10", "console.txt"] {
        site.act("write_file", json!({"path": path, "content": "x"}));
    }
    assert_eq!(names(&site), ["com10", "console.txt"]);
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn no_path_leads_out() {
    let site = Site::new();
    let canary = plant_canary(&site);
    symlink(&canary, site.workspace.join("last")).unwrap();
    let absolute = windows_path(&canary);
    for path in [
        r"..\outside\canary",
        r"d/..\../outside\canary",
        r"Z:..\outside\canary",
        r"out\canary",
        "last",
        &absolute,
        &absolute[2..],
        &format!(r"\\?\{absolute}"),
        &format!(r"\\.\{absolute}"),
        &format!(r"\??\{absolute}"),
        &format!(r"{}\..\outside\canary", windows_path(&site.workspace)),
    ] {
        site.send("read_file", json!({"path": path})).error(403, "path_outside_workspace");
        site.send("write_file", json!({"path": path, "content": "x"}))
            .error(403, "path_outside_workspace");
        let source = "const fs = require('fs'), path = process.argv[2];
            try { fs.readFileSync(path) } catch (error) { console.log(error.code) }
            try { fs.writeFileSync(path, 'x') } catch {}";
        let output = exec(&site, json!({"source": source, "args": [path]}));
        assert!(
            output["stdout"] == "ENOENT\n" || output["stdout"] == "EACCES\n",
            "{path}: {output}"
        );
        assert_eq!(fs::read_to_string(&canary).unwrap(), "canary", "{path}");
    }
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn no_spelling_reaches_a_protected_path() {
    let site = with_repository();
    symlink(".git", site.workspace.join("alias")).unwrap();
    let config = site.file(".git/config").unwrap();
    let absolute = windows_path(&site.workspace.join(".git/config")).to_uppercase();
    let forbidden =
        [r".git\config", ".GIT/Config", r".Git\hooks\pre-commit", "alias/config", &absolute];
    let invalid = [".git./config", ".git /config", ".git::$INDEX_ALLOCATION/config", ".git:stream"];
    for (paths, status, kind) in
        [(&forbidden[..], 403, "forbidden"), (&invalid[..], 400, "invalid_arguments")]
    {
        for path in paths {
            site.send("write_file", json!({"path": path, "content": "x"})).error(status, kind);
            let source = "require('fs').writeFileSync(process.argv[2], 'x')";
            assert_eq!(exec(&site, json!({"source": source, "args": [path]}))["exit_code"], 1);
        }
    }
    assert_eq!(site.file(".git/config").unwrap(), config);
    assert_eq!(site.file(".git/hooks/pre-commit"), None);
    assert_eq!(names(&site), [".git", "alias"]);
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn an_edit_of_a_crlf_file_changes_only_the_intended_bytes() {
    let site = Site::new();
    site.write("a.txt", "\u{feff}one\r\ntwo\r\nlone\nthree\r\nfour\r\nend");
    site.act("edit_file", json!({"path": "a.txt", "old_text": "one\ntwo", "new_text": "1\n2"}));
    let diff = "--- a/a.txt\n+++ b/a.txt\n@@\n three\n-four\n+4\n+five\n end\n";
    site.act("edit_file", json!({"diff": diff}));
    assert_eq!(site.file("a.txt").unwrap(), "\u{feff}1\r\n2\r\nlone\nthree\r\n4\r\nfive\r\nend");
    assert_eq!(names(&site), ["a.txt"]);
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn bytes_go_up_and_down_unchanged() {
    let site = Site::new();
    site.write("Dir/Raw.bin", "old");
    let bytes: Vec<u8> = (0..3_000_000).map(|at| (at % 251) as u8).collect();
    let path = site.session_path("/files/dir%5Craw.BIN");
    assert_eq!(site.try_bytes("PUT", &path, &bytes).unwrap().0, 200);
    assert!(fs::read(site.workspace.join("Dir/Raw.bin")).unwrap() == bytes);
    assert!(site.try_bytes("GET", &path, &[]).unwrap() == (200, bytes));
    site.request("DELETE", &path).ok();
    site.request("GET", &path).error(404, "not_found");
    site.request("DELETE", &site.session_path("/files/DIR")).ok();
    site.request("PUT", &site.session_path("/files/nul")).error(400, "invalid_arguments");
    assert!(names(&site).is_empty());
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn javascript_has_files_modules_timers_and_input() {
    let site = Site::new();
    site.write("Sub/lib/twice.js", "module.exports = (it) => it + it");
    let main = "import fs from 'fs';
        import twice from './lib/twice.js';
        const code = (act) => { try { act() } catch (error) { return error.code } };
        fs.mkdirSync('a/b', { recursive: true });
        fs.writeFileSync('a/b/f', twice('x\\n'));
        fs.appendFileSync('a/b/f', 'y');
        fs.writeFileSync('/dev/null', 'gone');
        fs.cpSync('a', 'copy', { recursive: true });
        console.log(process.cwd(), fs.realpathSync('A/B/F'), fs.statSync('a/b/f').size);
        console.log(code(() => fs.readFileSync('a')), code(() => fs.rmdirSync('a')));
        fs.rmSync('a', { recursive: true });
        try { (function f() { f() })() } catch (error) { console.log(error.name) }
        console.log(fs.readdirSync('.').join());
        await new Promise((done) => setTimeout(done, 1));
        for await (const chunk of process.stdin) process.stdout.write(chunk);";
    site.write("Sub/main.mjs", main);
    let job = exec(&site, json!({"command": "cd sub && node main.mjs", "stdin": "żółć"}));
    let stdout = "/Sub /Sub/a/b/f 5\nEISDIR ENOTEMPTY\nRangeError\ncopy,lib,main.mjs\nżółć";
    assert_fields(&job, json!({"stdout": stdout, "stderr": "", "exit_code": 0}));
    assert_eq!(site.file("Sub/copy/b/f").unwrap(), "x\nx\ny");
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn javascript_timers_run_while_input_is_awaited() {
    let site = Site::new();
    let command = "{ until [ -e ticked ]; do sleep 0.05; done; echo late; } | node -e \"
        process.stdin.on('data', (chunk) => process.stdout.write(chunk));
        setTimeout(() => require('fs').writeFileSync('ticked', ''), 100)\"";
    assert_fields(&exec(&site, json!({"command": command})), json!({"stdout": "late\n"}));
}

/// `_start` copies `sub/IN.txt` to a new file and to stdout.
const MODULE: &str = r#"(module
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open" (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\00\04\00\00\00\01\00\00")
  (data (i32.const 100) "sub/IN.txt") (data (i32.const 200) "copy")
  (data (i32.const 300) ".GIT\\config") (data (i32.const 400) "out/canary")
  (func $open (param $path i32) (param $length i32) (param $how i32) (param $rights i64) (result i32)
    (call $path_open (i32.const 3) (i32.const 1) (local.get $path) (local.get $length) (local.get $how)
      (local.get $rights) (i64.const 0) (i32.const 0) (i32.const 16)))
  (func $put (param i32) (drop (call $write (local.get 0) (i32.const 0) (i32.const 1) (i32.const 8))))
  (func (export "_start")
    (drop (call $open (i32.const 100) (i32.const 10) (i32.const 0) (i64.const 2)))
    (drop (call $read (i32.load (i32.const 16)) (i32.const 0) (i32.const 1) (i32.const 4)))
    (drop (call $open (i32.const 200) (i32.const 4) (i32.const 9) (i64.const 64)))
    (call $put (i32.load (i32.const 16)))
    (call $put (i32.const 1)))
  (func (export "overwrite") (result i32 i32)
    (call $open (i32.const 300) (i32.const 11) (i32.const 9) (i64.const 64))
    (call $open (i32.const 400) (i32.const 10) (i32.const 9) (i64.const 64)))
  (func (export "stray") (drop (i32.load (i32.const 70000))))
  (func $recurse (export "recurse") (call $recurse)))"#;

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_wasi_module_has_the_workspace_and_no_more() {
    let site = with_repository();
    let canary = plant_canary(&site);
    site.write("Sub/in.txt", "words\n");
    site.write("m.wasm", wat::parse_str(MODULE).unwrap());
    let job = exec(&site, json!({"wasm_path": "m.wasm"}));
    assert_fields(&job, json!({"stdout": "words\n", "stderr": "", "exit_code": 0}));
    assert_eq!(site.file("copy").unwrap(), "words\n");

    let call = |function| exec(&site, json!({"wasm_path": "m.wasm", "function": function}));
    assert_eq!(call("overwrite")["stdout"], "69\n44\n", "EROFS and ENOENT");
    assert_eq!(fs::read_to_string(canary).unwrap(), "canary");
    for trap in ["stray", "recurse"] {
        assert_fields(&call(trap), json!({"exit_code": 134}));
    }
}
