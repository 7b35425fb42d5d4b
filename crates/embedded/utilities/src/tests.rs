//! Each command beside GNU's, on twin directories.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use runward_workspace::Root;
use tempfile::TempDir;

use crate::Call;

/// One command a line. Words are split at spaces, and single quotes keep them together.
const SAME_AS_GNU: &str = r#"
grep -n -B1 -A1 fig words
grep -rc a tree/a.py words missing
grep -oE p|pe|pea words
grep -E (.)\1 words
grep -viw APPLE words
grep -oP (?<=,)\d+ table
grep -P [\x80-\xff] latin
grep a bytes
sed -i s/hello/bye/ latin
sed -E s/(a|ap)(p|ple)?/[\1,\2]/ words
sed -n 1!G;h;$p words
sed :a;N;$!ba;s/\n/,/g words
sed -i.old -e 2,3cgone -e $aend words
sed s/x*/-/g bytes
sed s/a/b words
awk -F, 'NR>1{s+=$3} END{printf "%05.1f %s\n", s, s/7}' table
awk '!seen[$0]++ {print NR > "out"}' words
awk -F, -v OFS=: '{$5=toupper($1); gsub(/e|en/, "<&>")} 1' table
awk 'function f(n){return n<2?1:n*f(n-1)} BEGIN{print f(9); exit 3}'
awk 1 latin
cat -A bytes latin
cat -n words missing table
head -n -2 words table
head -c 300 bytes
tail -n 2 latin words
tail -n +3 words
wc words table
cut -d, -f1,3- table
cut -c2-4 latin
sort bytes
sort -t, -k2,2 -k3nr table
sort -ru -o words words
uniq -c words
find tree -name *.py -printf %p:%s:%m\n
find tree -type f -exec wc -l {} +
find tree -delete
xargs -a words -n 4 basename -a
seq -w 8 0.5 10
nl -ba latin
tac bytes
paste -d, words table
comm -3 --nocheck-order words table
expand -t 3 bytes
cmp words table
diff -u --label a --label b words tree/a.py
diff words latin
ls -RF
cp -r tree copy
cp tree copy
mv words table tree
rm -r tree missing
mkdir -p a/b
ln -s words link
chmod -R go= tree
stat -c %n:%s:%A words tree/a.py
realpath --relative-to=tree words
base64 bytes
sha256sum bytes latin
od -c latin
date -u -d '2024-02-28 + 2 days' '+%F %-d %a %Z %s.%3N'
truncate -s -3 words
od -Ax -tx1z bytes
"#;

struct Outcome {
    status: i32,
    notes: Vec<String>,
}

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
        spawn: &mut |command, stdout| call(root, command, stdout).status,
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
fn output_status_and_files_are_gnus() {
    for line in SAME_AS_GNU.trim().lines() {
        let (ours, theirs, mut stdout) = (fixture(), fixture(), Vec::new());
        let (outcome, expected) = (run(&ours, line, &mut stdout), gnu(&theirs, line));
        assert_eq!(
            stdout.escape_ascii().to_string(),
            expected.stdout.escape_ascii().to_string(),
            "{line}"
        );
        assert_eq!(
            (Some(outcome.status), outcome.notes),
            (expected.status.code(), vec![]),
            "{line}"
        );
        assert_eq!(files(&ours), files(&theirs), "{line}");
    }
}

#[test]
fn what_a_bare_system_lacks_prints_as_documented() {
    let cases = [
        ("xxd -l 5 words", "00000000: 7065 6172 0a                             pear.\n"),
        ("xxd -p -s 3 -l 2 latin", "e920\n"),
        ("rev tree/a.py", "raep\nelppa\niwik\ngif\n"),
        (
            r#"awk 'NR==2{print gensub(/(.),(.)/, "\\2\\1", 2); match($0, /,(.+),/, m); print m[1]}' table"#,
            "al,en1g0\neng\n",
        ),
        (
            r#"awk '{n[$0]++} END{print asorti(n, k), k[1]; PROCINFO["sorted_in"]="@val_num_asc"; for (w in n) {print w; exit}}' words"#,
            "3 apple\nfig\n",
        ),
    ];
    for (line, expected) in cases {
        let mut stdout = Vec::new();
        assert_eq!(run(&fixture(), line, &mut stdout).status, 0, "{line}");
        assert_eq!(String::from_utf8(stdout).unwrap(), expected, "{line}");
    }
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
