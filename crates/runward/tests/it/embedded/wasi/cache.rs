//! Compiled modules are kept, checked and bounded.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde_json::json;

use super::run_body;
use crate::harness::{Server, assert_fields};

fn entries(dir: &Path) -> Vec<PathBuf> {
    let found = fs::read_dir(dir).into_iter().flatten().flatten().flat_map(|entry| {
        if entry.file_type().unwrap().is_dir() {
            entries(&entry.path())
        } else {
            vec![entry.path()]
        }
    });
    found.filter(|path| path.extension().is_some_and(|ending| ending == "cwasm")).collect()
}

#[track_caller]
fn compute(server: &Server, number: i32) {
    let body = format!(r#"(func (export "get") (result i32) (i32.const {number}))"#);
    let job = run_body(server, &body, json!({"function": "get"}));
    assert_fields(&job, json!({"stdout": format!("{number}\n"), "exit_code": 0}));
}

#[test]
fn an_entry_is_reused_until_it_is_damaged_or_the_module_changes() {
    let server = Server::start();
    compute(&server, 1);
    let [entry] = entries(&server.host.state).try_into().unwrap();
    let (inode, sound) = (entry.metadata().unwrap().ino(), fs::read(&entry).unwrap());
    compute(&server, 1);
    assert_eq!(entry.metadata().unwrap().ino(), inode, "it was compiled again");

    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    for damaged in [&flipped[..], &sound[..10]] {
        fs::write(&entry, damaged).unwrap();
        compute(&server, 1);
        assert!(fs::read(&entry).unwrap() == sound, "the entry was not replaced");
    }
    compute(&server, 2);
    assert_eq!(entries(&server.host.state).len(), 2);
}

#[test]
fn the_least_recently_used_entry_makes_room() {
    let server = Server::start();
    compute(&server, 1);
    let [recent] = entries(&server.host.state).try_into().unwrap();
    let old = recent.with_file_name("old.cwasm");
    let sparse = File::create(&old).unwrap();
    sparse.set_len(512 << 20).unwrap();
    sparse.set_modified(UNIX_EPOCH).unwrap();
    compute(&server, 2);
    assert!(recent.exists() && !old.exists());
}

#[test]
fn a_cache_that_a_guest_could_write_is_not_used() {
    let server = Server::start();
    compute(&server, 1);
    let [entry] = entries(&server.host.state).try_into().unwrap();
    let dir = entry.parent().unwrap();
    fs::remove_dir_all(dir).unwrap();
    std::os::unix::fs::symlink(&server.host.workspace, dir).unwrap();
    compute(&server, 1);
    assert_eq!(entries(&server.host.workspace), Vec::<PathBuf>::new());
}

#[test]
#[ignore = "needs Landlock"]
fn the_cache_can_be_written_at_level_landlock() {
    let server = Server::builder().args(&["--sandbox", "landlock"]).start();
    compute(&server, 1);
    assert_eq!(entries(&server.host.state).len(), 1);
}
