//! The same lines in real bash and in the embedded shell: stdout, exit code and files must agree.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use super::exec;
use crate::harness::{Api, Server, text, tool};

const FIXTURE: &str = include_str!("../shell-fixture.sh");
const CASES: [&str; 3] = [
    include_str!("../shell-cases.txt"),
    include_str!("../tools-cases.txt"),
    include_str!("../jq-cases.txt"),
];
/// Not on every machine that has bash.
const EXTRA_PROGRAMS: [&str; 10] =
    ["gawk", "hexdump", "iconv", "strings", "jq", "bc", "xxd", "column", "patch", "rev"];
/// By default, removing a tree needs an approval.
pub const CONFIG: &str = "[policy]
rules = [{ command = ['rm'], decision = 'allow' }, { command = ['find'], decision = 'allow' }]";
const THREADS: usize = 4;

/// Where the embedded shell runs.
pub trait Subject: Deref<Target = Api> {
    /// Whether the modes of files are compared.
    const HAS_MODES: bool;

    /// With [`CONFIG`].
    fn start() -> Self;

    fn workspace(&self) -> &Path;
}

impl Subject for Server {
    const HAS_MODES: bool = true;

    fn start() -> Self {
        Server::builder().config(CONFIG).start()
    }

    fn workspace(&self) -> &Path {
        &self.host.workspace
    }
}

pub struct Case {
    pub line: String,
    is_typical: bool,
}

#[derive(PartialEq)]
enum Entry {
    Directory(u32),
    File(u32, Vec<u8>),
    Link(PathBuf),
    Other,
}

type Tree = BTreeMap<PathBuf, Entry>;

enum Verdict {
    Agrees,
    Refused(String),
    Wrong(String),
}

pub fn cases(with_extra_programs: bool) -> Vec<Case> {
    let (mut cases, mut is_typical) = (Vec::new(), true);
    for line in CASES.iter().flat_map(|file| file.lines()) {
        let mut words = line.split(|letter: char| !letter.is_alphanumeric());
        match line {
            "# typical" | "# hard" => is_typical = line == "# typical",
            _ if line.is_empty() || line.starts_with('#') => {}
            _ if !with_extra_programs && words.any(|word| EXTRA_PROGRAMS.contains(&word)) => {}
            _ => cases.push(Case { line: line.replace('⏎', "\n"), is_typical }),
        }
    }
    assert!(cases.len() >= 300);
    cases
}

/// So few that one refusal fails the comparison.
pub fn process_cases() -> Vec<Case> {
    let lines = include_str!("process-cases.txt").lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| Case { line: line.into(), is_typical: true }).collect()
}

fn read_tree(top: &Path, with_modes: bool) -> Tree {
    let (mut tree, mut pending) = (Tree::new(), vec![top.to_owned()]);
    while let Some(directory) = pending.pop() {
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            let found = fs::symlink_metadata(&path).unwrap();
            let mode = if with_modes { found.permissions().mode() & 0o777 } else { 0 };
            pending.extend(found.is_dir().then(|| path.clone()));
            let entry = match found.file_type() {
                kind if kind.is_dir() => Entry::Directory(mode),
                kind if kind.is_file() => Entry::File(mode, fs::read(&path).unwrap()),
                kind if kind.is_symlink() => Entry::Link(fs::read_link(&path).unwrap()),
                _ => Entry::Other,
            };
            tree.insert(path.strip_prefix(top).unwrap().into(), entry);
        }
    }
    tree
}

fn write_tree(top: &Path, tree: &Tree) {
    fs::create_dir_all(top).unwrap();
    for (name, entry) in tree {
        let path = top.join(name);
        let mode = match entry {
            Entry::Directory(mode) => fs::create_dir(&path).map(|()| mode),
            Entry::File(mode, content) => fs::write(&path, content).map(|()| mode),
            Entry::Link(_) | Entry::Other => panic!("the fixture holds only files and directories"),
        };
        fs::set_permissions(path, Permissions::from_mode(*mode.unwrap())).unwrap();
    }
}

fn bash(directory: &Path, line: &str) -> std::process::Output {
    let mut bash = Command::new("bash");
    let path = format!("{}:{}", tool("jq/bin").display(), std::env::var("PATH").unwrap());
    bash.env_clear().env("PATH", path).envs([("LC_ALL", "C"), ("TZ", "UTC")]);
    bash.args(["-c", line]).current_dir(directory).output().unwrap()
}

fn judge<S: Subject>(server: &S, name: &str, fixture: &Tree, line: &str) -> Verdict {
    let beside = tempfile::tempdir().unwrap();
    let (theirs, ours) = (beside.path().join(name), server.workspace().join(name));
    [&theirs, &ours].into_iter().for_each(|top| write_tree(top, fixture));
    let expected = bash(&theirs, line);
    let output = exec(
        server,
        json!({"command": line, "cwd": name, "env": {"LC_ALL": "C", "TZ": "UTC"}, "timeout_secs": 30}),
    );
    let (_, stdout) = server
        .try_bytes("GET", &format!("/api/v1/jobs/{}/stdout", text(&output, "job_id")), &[])
        .unwrap();
    let trees = (read_tree(&theirs, S::HAS_MODES), read_tree(&ours, S::HAS_MODES));
    // Where nothing watches the workspace, each later call would scan these files.
    fs::remove_dir_all(ours).ok();
    let (theirs, ours) = trees;
    let differing: Vec<_> = theirs
        .keys()
        .chain(ours.keys())
        .filter(|name| theirs.get(*name) != ours.get(*name))
        .collect();
    if stdout == expected.stdout
        && output["exit_code"] == json!(expected.status.code())
        && differing.is_empty()
    {
        return Verdict::Agrees;
    }
    let message = output["message"].as_str().unwrap_or_default();
    if message.contains("does not support")
        || (message.contains("no host program") && output["exit_code"] != 0)
    {
        return Verdict::Refused(format!("{line}\n  {message}"));
    }
    Verdict::Wrong(format!(
        "{line}\n  bash, {}: {:.600}\n  ours, {}: {:.600}\n  stderr: {:.300}\n  message: {message}\n  differing files: {differing:?}",
        expected.status,
        expected.stdout.escape_ascii().to_string(),
        output["exit_code"],
        stdout.escape_ascii().to_string(),
        output["stderr"].to_string(),
    ))
}

/// Returns how many were refused.
pub fn compare<S: Subject>(cases: &[Case]) -> usize {
    let template = tempfile::tempdir().unwrap();
    assert!(bash(template.path(), FIXTURE).status.success());
    let fixture = &read_tree(template.path(), true);
    let share = |first: usize| {
        let mut server = S::start();
        let judged = cases.iter().enumerate().skip(first).step_by(THREADS).map(|(index, case)| {
            let verdict = judge(&server, &format!("case{index}"), fixture, &case.line);
            // The session keeps exports.
            if ["export ", "set -a", "PATH="].iter().any(|sign| case.line.contains(sign)) {
                server = S::start();
            }
            (case, verdict)
        });
        judged.collect::<Vec<_>>()
    };
    let verdicts: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|first| scope.spawn(move || share(first))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let (mut wrong, mut refused, mut typical_refused) = (0, 0, 0);
    for (case, verdict) in verdicts {
        match verdict {
            Verdict::Agrees => {}
            Verdict::Refused(how) => {
                refused += 1;
                typical_refused += usize::from(case.is_typical);
                println!("refused{}: {how}", if case.is_typical { ", though typical" } else { "" });
            }
            Verdict::Wrong(how) => {
                wrong += 1;
                println!("wrong: {how}");
            }
        }
    }
    let typical = cases.iter().filter(|case| case.is_typical).count();
    println!(
        "{} lines, {wrong} wrong, {refused} refused; {typical} typical, {typical_refused} of them refused",
        cases.len()
    );
    assert!(!cases.is_empty() && wrong == 0 && typical_refused * 50 <= typical);
    refused
}

#[test]
fn lines_agree_with_bash_or_are_refused() {
    assert_eq!(compare::<Server>(&cases(false)), 37, "the number of refusals has changed");
}

#[test]
fn children_act_as_those_of_bash() {
    assert_eq!(compare::<Server>(&process_cases()), 0);
}

#[test]
#[ignore = "needs gawk, hexdump, iconv, strings, jq, bc, xxd, column, patch and rev"]
fn so_do_those_that_need_more_programs() {
    assert_eq!(compare::<Server>(&cases(true)), 54, "the number of refusals has changed");
}
