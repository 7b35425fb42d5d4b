//! A write keeps a file's properties, and a name is found as it was typed.

use std::fs;

use rustix::fs::{XattrFlags, getxattr, setxattr};
use serde_json::json;

use crate::harness::{Reply, Server, text};

fn edit(server: &Server, path: &str, old: &str, new: &str) -> Reply {
    server.send("edit_file", json!({"path": path, "old_text": old, "new_text": new}))
}

#[test]
fn a_file_that_is_read_and_written_back_keeps_its_bytes() {
    let forms: [(&str, &[u8], &str); 4] = [
        ("", b"\xef\xbb\xbfcaf\xc3\xa9\r\n", "café\r\n"),
        ("", b"\xff\xfec\0\xe9\0\n\0", "cé\n"),
        ("", b"un caf\xe9 noir\n", "un café noir\n"),
        ("output_encoding = 'gbk'", b"\xc4\xe3\xba\xc3\n", "你好\n"),
    ];
    for (config, bytes, content) in forms {
        let server = Server::builder().config(config).start();
        server.write("f", bytes);
        assert_eq!(server.act("read_file", json!({"path": "f"}))["content"], content);
        assert_eq!(
            server.act("write_file", json!({"path": "f", "content": content}))["size"],
            bytes.len()
        );
        let word = content.trim_end();
        edit(&server, "f", word, &format!("{word}{word}")).ok();
        edit(&server, "f", &format!("{word}{word}"), word).ok();
        assert_eq!(fs::read(server.host.workspace.join("f")).unwrap(), bytes);
    }
}

#[test]
fn a_read_only_file_is_refused_and_a_split_link_is_told_of() {
    let server = Server::start();
    server.stdout("echo a | tee fixed one; chmod 444 fixed; ln one two; chmod 2755 one");
    edit(&server, "fixed", "a", "b").error(403, "forbidden");
    server.send("write_file", json!({"path": "fixed", "content": "b"})).error(403, "forbidden");
    assert!(text(&edit(&server, "one", "a", "b").ok(), "message").contains("hard links"));
    assert_eq!(server.stdout("cat fixed one two"), "a\nb\na\n");
    assert_eq!(server.stdout("test -g one && echo kept"), "kept\n");
}

#[test]
#[ignore = "needs a file system with access lists"]
fn an_access_list_and_other_attributes_are_kept() {
    let server = Server::start();
    server.write("f", "a");
    // The owner may write, and so may user 12345. The group may only read.
    let entries = [
        (1_u16, 6_u16, u32::MAX),
        (2, 6, 12345),
        (4, 4, u32::MAX),
        (16, 6, u32::MAX),
        (32, 0, u32::MAX),
    ];
    let entries = entries.map(|(tag, rights, id)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    });
    let list = [2_u32.to_le_bytes().to_vec(), entries.concat()].concat();
    let (path, attributes) = (
        server.host.workspace.join("f"),
        [("system.posix_acl_access", &list[..]), ("user.tag", b"1")],
    );
    attributes
        .iter()
        .for_each(|(name, value)| setxattr(&path, *name, value, XattrFlags::empty()).unwrap());
    let assert_kept = || {
        for (name, value) in attributes {
            let mut found = [0; 100];
            let length = getxattr(&path, name, &mut found).unwrap();
            assert_eq!(&found[..length], value);
        }
    };
    let edited = edit(&server, "f", "a", "b").ok();
    assert_kept();
    server.act("undo", json!({"id": edited["action_id"]}));
    assert_kept();
}

#[test]
fn a_file_in_an_unknown_encoding_is_written_back_whole_or_refused() {
    let (server, shift_jis) = (Server::start(), b"\x93\xfa\x96\x7b\x8c\xea\x82\xc5\x82\xb7\n");
    server.write("f", shift_jis);
    let shown = server.act("read_file", json!({"path": "f"}));
    let write = |more| {
        server.send(
            "write_file",
            json!({"path": "f", "content": format!("{}{more}", text(&shown, "content"))}),
        )
    };
    write("x").ok();
    assert!(text(&write("語").error(400, "invalid_arguments"), "message").contains("encoding"));
    assert_eq!(fs::read(server.host.workspace.join("f")).unwrap(), [&shift_jis[..], b"x"].concat());
}

#[test]
fn a_path_that_only_a_shell_would_expand_makes_no_directory() {
    let server = Server::start();
    let write = |path| server.send("write_file", json!({"path": path, "content": ""}));
    ["$PWD/y", "$slug/page"].into_iter().for_each(|path| drop(write(path).ok()));
    ["$XDG_CONFIG_HOME/z", "~root/x"]
        .into_iter()
        .for_each(|path| drop(write(path).error(403, "path_outside_workspace")));
    assert_eq!(server.stdout("ls"), "$slug\ny\n");
}

#[test]
#[ignore = "needs root and Landlock: scripts/test-with-tools"]
fn another_users_private_file_is_as_closed_to_file_actions_as_to_commands() {
    let server = Server::builder().args(&["--sandbox", "landlock"]).start();
    server.write("theirs", "canary");
    server.stdout("chmod 600 theirs");
    std::os::unix::fs::chown(server.host.workspace.join("theirs"), Some(12345), None).unwrap();
    assert_eq!(server.shell("cat theirs")["exit_code"], 1);
    server.send("read_file", json!({"path": "theirs"})).error(403, "forbidden");
    server.send("write_file", json!({"path": "theirs", "content": ""})).error(403, "forbidden");
}

#[test]
fn a_name_that_looks_the_same_is_found_or_given() {
    let server = Server::start();
    for (stored, typed, spelt) in [
        ("shot 1\u{202f}PM.txt", "shot 1 PM.txt", r"1\u202fPM"),
        ("cafe\u{301}/a", "café/a", r"cafe\u0301/a"),
    ] {
        server.write(stored, "");
        let refusal = server.send("read_file", json!({"path": typed})).error(404, "not_found");
        assert!(text(&refusal, "suggestion").contains(spelt), "{refusal}");
        server
            .send("write_file", json!({"path": typed, "content": ""}))
            .error(400, "invalid_arguments");
        assert_eq!(server.act("list_files", json!({"glob": typed}))["entries"][0]["name"], stored);
    }
    ["app/[id]/page.tsx", "app/d/other.tsx"].into_iter().for_each(|path| server.write(path, ""));
    let found = server.act("list_files", json!({"glob": "app/[id]/*.tsx"}));
    assert_eq!(found["entries"].as_array().unwrap().len(), 2, "{found}");
}
