//! No way out, and no change to what is protected.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::UNIX_EPOCH;

use runward_protocol::{ErrorKind, ListFiles};
use runward_workspace::{MetadataExt, OpenOptions, Root};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::site::Site;

fn read(root: &Root, path: &str) -> io::Result<String> {
    let mut text = String::new();
    root.open_file(path, &OpenOptions::default())?.read_to_string(&mut text).map(|_| text)
}

fn write(root: &Root, path: &str) -> io::Result<()> {
    let options =
        OpenOptions { write: true, create: true, truncate: true, ..OpenOptions::default() };
    root.open_file(path, &options)?.write_all(b"written")
}

fn errno<T: std::fmt::Debug>(outcome: io::Result<T>) -> Errno {
    Errno::from_io_error(&outcome.unwrap_err()).unwrap()
}

fn write_errors(site: &Site, path: &str) -> [ErrorKind; 3] {
    let errors = [
        site.write(path, "x").err(),
        site.replace(path, "canary", "x").err(),
        site.workspace.upload(path).err(),
    ];
    errors.map(|error| error.expect(path).kind)
}

#[test]
fn actions_refuse_paths_that_lead_out() {
    let site = Site::new(&[("d/f", "inside")]);
    site.link("up", "../outside");
    site.link("absolute", site.outside.join("canary"));
    site.link("dangling", site.outside.join("new"));
    let canary = site.outside.join("canary");
    for path in [
        "../outside/canary",
        "no/../../outside/canary",
        canary.to_str().unwrap(),
        "up/canary",
        "absolute",
        "dangling",
    ] {
        assert_eq!(write_errors(&site, path), [ErrorKind::PathOutsideWorkspace; 3], "{path}");
        assert_eq!(site.read(path, None, 9).unwrap_err().kind, ErrorKind::PathOutsideWorkspace);
    }
    let errors = [
        site.workspace.delete("up/canary").unwrap_err(),
        site.workspace.list_files(&ListFiles { path: Some("up".into()), glob: None }).unwrap_err(),
        site.patch("*** Update File: d/f\n*** Move to: up/f\n").unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind), [ErrorKind::PathOutsideWorkspace; 3]);
    site.assert_outside_untouched();
    site.link("inward", site.dir.join("d"));
    assert_eq!(
        site.read(site.dir.join("inward/../d/f").to_str().unwrap(), None, 9).unwrap().content,
        "inside"
    );
}

#[test]
fn the_root_is_the_top_of_its_own_file_system() {
    let site = Site::new(&[("d/f", "inside")]);
    let root = &site.root;
    root.symlink("/d", "virtual").unwrap();
    root.symlink(site.dir.join("d"), "real").unwrap();
    root.symlink(&site.outside, "out").unwrap();
    root.symlink("loop", "loop").unwrap();
    for path in ["/d/f", "../../d/f", "virtual/f", "real/./f"] {
        assert_eq!(read(root, path).unwrap(), "inside");
        assert_eq!(root.canonicalize(path).unwrap(), Path::new("/d/f"));
    }
    assert_eq!(errno(write(root, "out/canary")), Errno::NOENT);
    assert_eq!(errno(read(root, "../outside/canary")), Errno::NOENT);
    assert_eq!(errno(read(root, "loop")), Errno::LOOP);
    assert_eq!(errno(read(root, "d/f/")), Errno::NOTDIR);
    assert_eq!(errno(root.remove_dir("d")), Errno::NOTEMPTY);
    assert_eq!(errno(root.create_dir("/", 0o777)), Errno::EXIST);
    assert!(Root::open(&site.dir.join("real"), Vec::new()).is_err());

    root.create_dir("virtual/e/", 0o777).unwrap();
    root.hard_link("d/f", "d/e/g").unwrap();
    root.rename("d/e/g", "d/e/h").unwrap();
    root.set_permissions("d/e/h", 0o4640).unwrap();
    root.set_times("d/e/h", None, Some(UNIX_EPOCH)).unwrap();
    let found = root.metadata("real/f").unwrap();
    assert_eq!((found.mode() & 0o7777, found.modified().unwrap()), (0o640, UNIX_EPOCH));
    assert_eq!(
        root.read_dir("d/e").unwrap().iter().map(|entry| &entry.name).collect::<Vec<_>>(),
        ["h"]
    );
    assert_eq!(root.read_link("virtual").unwrap(), Path::new("/d"));
    assert!(root.symlink_metadata("virtual").unwrap().is_symlink());
    site.assert_outside_untouched();
}

#[test]
fn protected_paths_cannot_change_by_any_name() {
    let site = Site::new(&[(".git/config", "canary"), (".git/info/exclude", ""), ("f", "")]);
    site.link("alias", ".git");
    site.link("config", "alias/config");
    for path in [
        ".git/config",
        "alias/config",
        "config",
        ".git/hooks/pre-commit",
        "f2/../.git/info/attributes",
    ] {
        assert_eq!(write_errors(&site, path), [ErrorKind::Forbidden; 3], "{path}");
    }
    assert_eq!(site.workspace.delete("alias/config").unwrap_err().kind, ErrorKind::Forbidden);
    let root = &site.root;
    let outcomes = [
        write(root, "config"),
        root.create_dir("alias/hooks", 0o777),
        root.symlink("..", ".git/hooks"),
        root.remove_file(".git/config"),
        root.rename(".git", "moved"),
        root.rename("f", ".git/config"),
        root.hard_link(".git/config", "twin"),
        root.set_permissions("config", 0o777),
        root.set_times("config", None, Some(UNIX_EPOCH)),
    ];
    assert_eq!(outcomes.map(errno), [Errno::ROFS; 9]);
    assert_eq!(read(root, "config").unwrap(), "canary");
    assert!(root.is_protected("config") && !root.is_protected(".git/HEAD"));
    site.write(".git/info/exclude", "*.log\n").unwrap();
    write(root, ".git/HEAD").unwrap();
}

#[test]
fn a_fifo_does_not_hang_a_call() {
    let site = Site::new(&[]);
    assert!(
        std::process::Command::new("mkfifo").arg(site.dir.join("fifo")).status().unwrap().success()
    );
    assert_eq!(site.read("fifo", None, 9).unwrap_err().kind, ErrorKind::InvalidArguments);
    assert_eq!(write_errors(&site, "fifo"), [ErrorKind::InvalidArguments; 3]);
    assert_eq!(read(&site.root, "fifo").unwrap(), "");
    assert_eq!(errno(write(&site.root, "fifo")), Errno::NXIO);
}

#[test]
fn swapping_a_directory_for_a_link_midway_leads_nowhere() {
    let site = Site::new(&[("d/canary", "inside")]);
    site.link("swap", &site.outside);
    let done = AtomicBool::new(false);
    let mut seen = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                renameat_with(
                    CWD,
                    site.dir.join("d"),
                    CWD,
                    site.dir.join("swap"),
                    RenameFlags::EXCHANGE,
                )
                .unwrap();
            }
        });
        for round in 0.. {
            seen.extend(site.read("d/canary", None, 99).map(|reply| reply.content));
            seen.extend(read(&site.root, "d/canary"));
            let _ = write(&site.root, "d/new");
            let _ = site.write("d/canary", "inside");
            if round >= 500 && !seen.is_empty() {
                break;
            }
        }
        done.store(true, Ordering::Relaxed);
    });
    assert!(seen.iter().all(|text| text == "inside"));
    site.assert_outside_untouched();
}
