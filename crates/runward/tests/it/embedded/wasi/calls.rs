//! The errors that WASI prescribes where the kernel would allow the call.

use std::os::unix::fs::symlink;

use super::confinement::attempt;
use crate::harness::Server;

const SUCCESS: u32 = 0;
const BADF: u32 = 8;
const EXIST: u32 = 20;
const INVAL: u32 = 28;
const ISDIR: u32 = 31;
const NOENT: u32 = 44;
const NOTDIR: u32 = 54;
const PERM: u32 = 63;

/// Each case is a call, in which OPENED is a descriptor of PATH, the path, and the result.
fn check(cases: &[(&str, &str, u32)]) {
    let server = Server::start();
    server.write("dir/file", "text");
    server.write("config/file", "text");
    symlink("dir", server.host.workspace.join("link")).unwrap();
    for (call, path, expected) in cases {
        let call = call.replace("OPENED", "(call $must_open TOP PATH)");
        assert_eq!(attempt(&server, &call, path), format!("{expected}\n"), "{call} on {path}");
    }
    assert!(server.host.workspace.join("new").symlink_metadata().is_err());
}

#[test]
fn a_directory_cannot_be_used_as_a_file() {
    let seek = "(call $seek OPENED (i64.const 0) (i32.const 0) (i32.const 32))";
    let write_directory = "(call $open TOP PATH (i32.const 2) (i64.const 66))";
    // The rights to seek, to open a path and to set the size.
    let rights = "(drop (call $describe OPENED (i32.const 32)))
        (i32.and (i32.load (i32.const 40)) (i32.const 0x402004))";
    check(&[
        (seek, "dir", BADF),
        (seek, "dir/file", SUCCESS),
        ("(call $tell OPENED (i32.const 32))", "dir", BADF),
        ("(call $advise OPENED (i64.const 0) (i64.const 0) (i32.const 0))", "dir", BADF),
        ("(call $set_size OPENED (i64.const 0))", "dir", BADF),
        ("(call $open TOP PATH (i32.const 0) (i64.const 64))", "dir", ISDIR),
        (write_directory, "dir", ISDIR),
        (write_directory, "dir/file", NOTDIR),
        (rights, "dir", 0x2000),
        (rights, "dir/file", 0x40_0004),
    ]);
}

#[test]
fn a_trailing_slash_means_a_directory() {
    for call in
        ["(call $link TOP (i32.const 0) MODULE TOP PATH)", "(call $symlink MODULE TOP PATH)"]
    {
        check(&[(call, "new/", NOENT), (call, "dir/", EXIST), (call, "dir/file/", NOTDIR)]);
    }
    let open_unfollowed = "(call $path_open TOP (i32.const 0) PATH (i32.const 2)
        (i64.const 0) (i64.const 0) (i32.const 0) (i32.const 16))";
    check(&[
        (open_unfollowed, "link/", SUCCESS),
        ("(call $open TOP PATH (i32.const 1) (i64.const 64))", "new/", ISDIR),
        ("(call $rename TOP MODULE TOP PATH)", "new/", NOTDIR),
        ("(call $unlink TOP PATH)", "dir/file/", NOTDIR),
    ]);
}

#[test]
fn a_path_stays_below_its_descriptor_and_a_link_is_relative() {
    let below = "(call $open (call $must_open TOP CONFIG) PATH (i32.const 0) (i64.const 2))";
    check(&[
        (below, "./file", SUCCESS),
        (below, "../dir/file", PERM),
        (below, "/dir/file", PERM),
        ("(call $symlink PATH TOP OTHER)", "/dir", PERM),
    ]);
}

#[test]
fn unknown_flags_are_invalid() {
    let calls = [
        "(call $open TOP PATH (i32.const 16) (i64.const 2))",
        "(call $set_flags OPENED (i32.const 32))",
        "(call $advise OPENED (i64.const 0) (i64.const 0) (i32.const 6))",
        "(call $set_times OPENED (i64.const 0) (i64.const 0) (i32.const 16))",
        "(call $touch TOP (i32.const 2) PATH (i64.const 0) (i64.const 0) (i32.const 0))",
    ];
    check(&calls.map(|call| (call, "dir/file", INVAL)));
}
