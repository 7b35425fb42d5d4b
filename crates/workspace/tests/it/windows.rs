//! What Windows does its own way, where the whole program cannot show it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::OwnedHandle;
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use runward_protocol::{ErrorKind, ListFiles};
use runward_workspace::{
    Direction, Errno, FileType, MetadataExt, OpenOptions, Poller, Watch, guest_text, metadata_of,
    read_at, reason, strip_root,
};

use crate::site::Site;

fn errno<T: std::fmt::Debug>(outcome: std::io::Result<T>) -> Errno {
    Errno::from_io_error(&outcome.unwrap_err()).unwrap()
}

fn writing() -> OpenOptions {
    OpenOptions { write: true, create: true, truncate: true, ..OpenOptions::default() }
}

/// Runs a line of `cmd` in the workspace.
fn cmd(site: &Site, line: &str) -> String {
    let dir = site.dir.to_str().unwrap().trim_start_matches(r"\\?\");
    let output = Command::new("cmd").arg("/c").raw_arg(line).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).trim().into()
}

#[test]
fn a_short_name_is_the_file_that_it_stands_for() {
    let site = Site::new(&[(".git/config", "canary"), ("a long name.txt", "1\n")]);
    let listing = cmd(&site, "dir /x /a");
    let short = |name: &str| {
        let line = listing.lines().find(|line| line.trim_end().ends_with(name));
        line.and_then(|line| line.split(' ').find(|word| word.contains('~'))).expect(&listing)
    };
    let config = format!("{}/config", short(".git"));
    assert_eq!(site.write(&config, "x").unwrap_err().kind, ErrorKind::Forbidden);
    assert_eq!(errno(site.root.open_file(&config, &writing())), Errno::ROFS);
    assert_eq!(errno(site.root.rename(short(".git"), "moved")), Errno::ROFS);
    assert_eq!(site.text(".git/config"), "canary");

    let edited = site.replace(short("a long name.txt"), "1", "2").unwrap();
    assert_eq!(edited[0].path, "a long name.txt");
    assert_eq!(site.names(), [".git", "a long name.txt"]);
}

#[test]
#[ignore = "needs Windows itself: Wine has no junctions"]
fn a_junction_is_a_link() {
    let site = Site::new(&[(".git/config", "canary"), ("d/f", "inside")]);
    cmd(&site, r"mklink /j out ..\outside && mklink /j in d && mklink /j git .git");
    assert_eq!(site.read("in/f", None, 99).unwrap().content, "inside");
    assert_eq!(site.write("out/canary", "x").unwrap_err().kind, ErrorKind::PathOutsideWorkspace);
    assert_eq!(site.write("git/config", "x").unwrap_err().kind, ErrorKind::Forbidden);
    assert_eq!(errno(site.root.open_file("out/canary", &writing())), Errno::NOENT);
    site.workspace.delete("out").unwrap();
    site.assert_outside_untouched();
}

#[test]
fn calls_fail_as_on_linux() {
    let site = Site::new(&[("d/f", "1"), ("file", "2")]);
    let root = &site.root;
    assert_eq!(errno(root.metadata("none")), Errno::NOENT);
    assert_eq!(errno(root.metadata("*.txt")), Errno::NOENT);
    assert_eq!(errno(root.metadata("file/x")), Errno::NOTDIR);
    assert_eq!(errno(root.read_dir("file")), Errno::NOTDIR);
    assert_eq!(errno(root.read_link("file")), Errno::INVAL);
    assert_eq!(errno(root.remove_dir("d")), Errno::NOTEMPTY);
    assert_eq!(errno(root.remove_dir("file")), Errno::NOTDIR);
    assert_eq!(errno(root.remove_file("d")), Errno::ISDIR);
    assert_eq!(errno(root.create_dir("D", 0o777)), Errno::EXIST);
    assert_eq!(errno(root.open_file("d", &writing())), Errno::ISDIR);
    assert_eq!(errno(root.rename("d", "file")), Errno::NOTDIR);
    assert_eq!(errno(root.rename("file", "d")), Errno::ISDIR);
    assert_eq!(errno(root.rename("d", "d/below")), Errno::INVAL);
    let mut dir = root.open_file("d", &OpenOptions::default()).unwrap();
    assert_eq!(errno(dir.read(&mut [0])), Errno::ISDIR);
    assert_eq!(reason(&root.metadata("none").unwrap_err()), "No such file or directory");
    let refusal = root.open_file("aux.c", &writing()).unwrap_err();
    assert_eq!(reason(&refusal), "Windows reserves the name AUX for a device");
}

#[test]
fn calls_work_as_on_linux() {
    let site = Site::new(&[("Dir/File", "old")]);
    let root = &site.root;
    assert_eq!(guest_text(&root.canonicalize(r"\..\dir\FILE").unwrap()), "/Dir/File");

    let appending = OpenOptions { append: true, read: true, ..writing() };
    let mut file = root.open_file("dir/file", &appending).unwrap();
    file.write_all(b"ab").unwrap();
    assert_eq!(read_at(&file, &mut [0], 0).unwrap(), 1);
    file.write_all(b"c").unwrap();
    drop(file);
    assert_eq!(site.text("Dir/File"), "abc");

    root.rename("dir", "DIR").unwrap();
    assert_eq!(site.names(), ["DIR"]);
    root.hard_link("dir/file", "twin").unwrap();
    root.set_times("twin", None, Some(UNIX_EPOCH + Duration::from_secs(86_400))).unwrap();
    root.set_permissions("twin", 0o400).unwrap();
    let [file, twin] = ["dir/file", "twin"].map(|name| root.metadata(name).unwrap());
    assert_eq!((file.ino(), file.nlink(), file.mtime()), (twin.ino(), 2, 86_400));
    root.remove_file("twin").unwrap();
    assert_eq!(root.metadata("dir/file").unwrap().mode(), 0o100444);
    root.remove_file("dir/file").unwrap();
    root.remove_dir("dir/").unwrap();
    assert!(site.names().is_empty());
}

#[test]
fn a_file_is_replaced_while_it_is_read_but_not_if_read_only() {
    let site = Site::new(&[("open", "1\n"), ("locked", "1\n")]);
    let download = site.workspace.open_raw("open").unwrap();
    site.replace("open", "1", "2").unwrap();
    assert_eq!(std::io::read_to_string(download).unwrap(), "1\n");
    site.root.set_permissions("locked", 0o444).unwrap();
    site.replace("locked", "1", "2").unwrap_err();
    assert_eq!(site.text("open") + &site.text("locked"), "2\n1\n");
    assert!(fs::metadata(site.dir.join("locked")).unwrap().permissions().readonly());
    assert_eq!(site.names(), ["locked", "open"]);
}

#[test]
fn a_file_that_another_program_holds_stops_the_whole_edit() {
    let site = Site::new(&[("a", "1\n"), ("b", "1\n")]);
    let held = File::options().read(true).share_mode(1).open(site.dir.join("b")).unwrap();
    let error = site.patch("--- a/a\n+++ b/a\n@@\n-1\n+2\n--- a/b\n+++ b/b\n@@\n-1\n+2\n");
    assert_eq!(error.unwrap_err().message, "b: is in use by another program");
    drop(held);
    assert_eq!(site.text("a") + &site.text("b"), "1\n1\n");
    assert_eq!(site.names(), ["a", "b"]);
}

#[test]
fn the_directories_above_an_upload_cannot_be_swapped() {
    let site = Site::new(&[("a/b/f", "")]);
    let upload = site.workspace.upload("a/b/new").unwrap();
    assert!(fs::rename(site.dir.join("a"), site.dir.join("moved")).is_err());
    drop(upload);
    fs::rename(site.dir.join("a"), site.dir.join("moved")).unwrap();
    let all = ListFiles { glob: Some(r"MOVED\**\*".into()), ..ListFiles::default() };
    let entries = site.workspace.list_files(&all).unwrap().entries;
    assert_eq!(entries.iter().map(|it| &it.name).collect::<Vec<_>>(), ["moved/b", "moved/b/f"]);
}

#[test]
fn a_pipe_is_ready_when_it_has_bytes_or_no_writer() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let reader = File::from(OwnedHandle::from(reader));
    assert_eq!(FileType::of(&metadata_of(&reader).unwrap()), FileType::Fifo);
    let mut poller = Poller::default();
    let mut is_ready = |limit| {
        let mut watches = [Watch::new(&reader, Direction::Read)];
        poller.wait(&mut watches, limit).unwrap();
        watches[0].ready
    };
    assert!(!is_ready(Some(Duration::from_millis(100))));
    writer.write_all(b"x").unwrap();
    assert!(is_ready(None));
    assert_eq!((&reader).read(&mut [0; 2]).unwrap(), 1);
    assert!(!is_ready(Some(Duration::ZERO)));
    drop(writer);
    assert!(is_ready(None));
}

/// Only spellings are compared here: no share is contacted.
#[test]
fn a_path_is_inside_only_on_the_same_drive_or_share() {
    let rest = |path: &str, root: &str| strip_root(path.as_ref(), root.as_ref());
    assert_eq!(rest(r"\\?\UNC\HOST\share\W\f", r"\\host\Share\w"), Some("f".into()));
    assert_eq!(rest("c:/W/f", r"\\?\C:\w"), Some("f".into()));
    for path in [r"\\host\C$\w\f", r"D:\w\f", r"C:w\f", r"\w\f", r"C:\work\f", r"\\.\C:\w\f"] {
        assert_eq!(rest(path, r"C:\w"), None, "{path}");
    }
    assert_eq!(rest(r"\\host\other\w\f", r"\\host\share\w"), None);
}
