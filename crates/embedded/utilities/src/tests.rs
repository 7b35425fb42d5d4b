//! What a comparison of shell lines with GNU's tools cannot show. Those lines are in runward's `tools-cases.txt`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use runward_workspace::Root;
use tempfile::TempDir;

use crate::Call;

struct Outcome {
    status: i32,
    notes: Vec<String>,
}

/// Split at spaces. Single quotes keep words together.
fn words(line: &str) -> Vec<String> {
    let parts = line.split('\'').enumerate();
    parts
        .flat_map(
            |(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() },
        )
        .map(String::from)
        .collect()
}

fn fixture() -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("tree")).unwrap();
    let files: [(&str, &[u8]); 5] = [
        ("words", b"pear\napple\napple\nfig\npear\n"),
        ("table", b"name,dept,n\nal,eng,10\nbo,ops,7\ncy,eng,31\n"),
        ("latin", b"caf\xe9 hello\r\n\nna\xefve"),
        ("tree/a.py", b"pear\napple\nkiwi\nfig\n"),
        ("bytes", &(0..=255).cycle().take(700).collect::<Vec<u8>>()),
    ];
    for (name, bytes) in files {
        fs::write(dir.path().join(name), bytes).unwrap();
    }
    dir
}

fn snapshot(top: &Path, below: &Path) -> BTreeMap<PathBuf, (u32, Option<Vec<u8>>)> {
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(top.join(below)).unwrap().map(Result::unwrap) {
        let (name, found) = (below.join(entry.file_name()), entry.metadata().unwrap());
        if found.is_dir() {
            all.extend(snapshot(top, &name));
        }
        all.insert(name, (found.permissions().mode(), fs::read(entry.path()).ok()));
    }
    all
}

fn files(dir: &TempDir) -> BTreeMap<PathBuf, (u32, Option<Vec<u8>>)> {
    snapshot(dir.path(), Path::new(""))
}

fn call(root: &Root, command: &[Vec<u8>], stdout: &mut dyn Write) -> Outcome {
    let (name, mut notes) = (str::from_utf8(&command[0]).unwrap(), Vec::new());
    let status = crate::find(name).unwrap()(&mut Call {
        args: &command[1..],
        root,
        cwd: Path::new("/"),
        env: &BTreeMap::new(),
        // The process's own applies on top, as it does to GNU's tools.
        umask: 0,
        descriptors: &BTreeMap::new(),
        stdin: &mut io::empty(),
        stdout,
        stderr: &mut io::sink(),
        notes: &mut notes,
        spawn: &mut |command, stdout| call(root, command, stdout.unwrap_or(&mut io::sink())).status,
        heed_signals: || (),
        sleep: std::thread::sleep,
    });
    Outcome { status, notes }
}

fn run(dir: &TempDir, line: &str, stdout: &mut dyn Write) -> Outcome {
    let root = Root::open(&dir.path().canonicalize().unwrap(), Vec::new()).unwrap();
    call(&root, &words(line).into_iter().map(String::into_bytes).collect::<Vec<_>>(), stdout)
}

fn gnu(dir: &TempDir, line: &str) -> std::process::Output {
    let words = words(line);
    Command::new(&words[0])
        .args(&words[1..])
        .current_dir(dir)
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .output()
        .unwrap()
}

#[test]
fn archives_pass_between_us_and_gnu() {
    let dir = fixture();
    let before = files(&dir);
    assert_eq!(run(&dir, "tar czf ours.tgz tree bytes", &mut io::sink()).status, 0);
    for line in [
        "rm -r tree bytes",
        "tar xzf ours.tgz",
        "tar czf theirs.tgz tree bytes",
        "rm -r tree bytes ours.tgz",
        "gzip latin",
    ] {
        assert!(gnu(&dir, line).status.success(), "{line}");
    }
    for line in ["tar xf theirs.tgz", "rm theirs.tgz", "gunzip latin.gz"] {
        assert_eq!(run(&dir, line, &mut io::sink()).status, 0, "{line}");
    }
    assert_eq!(files(&dir), before);
}

#[test]
fn a_refusal_leaves_a_note_and_the_files_as_they_were() {
    let lines = [
        "sed -i -e 1d -e 2e words",
        "sort -R -o words words",
        "rm --interactive words",
        "find . -delete -user x",
        r#"awk '{print > "words"; a[1][2]=3}' table"#,
    ];
    for line in lines {
        let dir = fixture();
        let (before, outcome) = (files(&dir), run(&dir, line, &mut io::sink()));
        assert_eq!((outcome.status, outcome.notes.len()), (2, 1), "{line}");
        assert_eq!(files(&dir), before, "{line}");
    }
}

#[test]
fn endless_output_stops_when_stdout_closes() {
    for line in [
        "yes",
        "cat /dev/zero",
        "seq 1000000000000",
        "awk 'BEGIN{for(;;)print 1}'",
        "base64 /dev/urandom",
        "sed p /dev/urandom",
    ] {
        let (_, mut closed) = io::pipe().unwrap();
        assert_eq!(run(&fixture(), line, &mut closed).status, 141, "{line}");
    }
}

#[test]
fn patch_applies_every_hunk_or_none() {
    let dir = fixture();
    let fits = "--- words\n+++ words\n@@ -3,3 +3,3 @@\n apple\n-fig\n+kiwi\n pear\n";
    fs::write(dir.path().join("good"), fits).unwrap();
    fs::write(
        dir.path().join("bad"),
        [fits, "--- table\n+++ table\n@@ -1 +1 @@\n-absent\n+x\n"].concat(),
    )
    .unwrap();
    let before = files(&dir);
    assert_eq!(run(&dir, "patch -i bad", &mut io::sink()).status, 2);
    assert_eq!(files(&dir), before);
    assert_eq!(run(&dir, "patch -i good", &mut io::sink()).status, 0);
    assert_eq!(fs::read(dir.path().join("words")).unwrap(), b"pear\napple\napple\nkiwi\npear\n");
}
