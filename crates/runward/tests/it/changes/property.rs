//! Random commands and file actions on a random tree, with the owner's edits and server kills between them.

use std::ops::Range;

use serde_json::json;

use super::*;
use crate::harness::{Random, seeds};

const ACTIONS: usize = 20;
const NAMES: [&str; 5] = ["a", "b", "c d", "é", ".env"];

impl Random {
    /// Often one that exists, so that most operations succeed.
    fn path(&mut self, tree: &Tree, top: &str) -> String {
        let known: Vec<_> = tree.keys().filter(|path| path.starts_with(top)).collect();
        let start = if known.is_empty() {
            top.trim_end_matches('/')
        } else {
            known[self.below(known.len())]
        };
        let directory = start.rsplit_once('/').map_or(start, |(directory, _)| directory);
        match self.below(4) {
            0 | 1 if !known.is_empty() => start.to_owned(),
            2 => format!("{start}/{}", NAMES[self.below(NAMES.len())]),
            _ => format!("{directory}/{}", NAMES[self.below(NAMES.len())]),
        }
    }

    /// A few operations below `top`, of which any may fail. No link leads anywhere, so all of them stay there.
    fn line(&mut self, tree: &Tree, top: &str) -> String {
        let operations = (0..1 + self.below(4)).map(|_| {
            let [one, other] = [(); 2].map(|()| format!("'{}'", self.path(tree, top)));
            let word = self.below(3);
            match self.below(14) {
                0 | 1 => format!("echo {word} >{one}"),
                2 => format!("echo {word} >>{one}"),
                3 => format!("sed -i s/{word}/x/ {one}"),
                4 => format!("rm -rf {one}"),
                5 | 6 => format!("mv -T {one} {other}"),
                7 => format!("mkdir -p {one}/sub"),
                8 => format!("chmod {} {one}", ["700", "755", "775"][word]),
                9 => format!("ln -sfnT /nowhere/{word} {one}"),
                10 => format!("cp -aT {one} {other}"),
                11 => format!("rm -rf {one}; mkdir {one}; printf '\\0{word}' >{one}/b"),
                12 => format!("rm -rf {one}; touch {one}"),
                _ => format!("time=$(stat -c %y {one}); test -f {one} && printf {word} 1<>{one}; touch -chd \"$time\" {one}"),
            }
        });
        format!("{{ {}; }} 2>/dev/null || true", operations.collect::<Vec<_>>().join(" || true; "))
    }
}

/// What a list of changes should say, by path.
fn difference(before: &Tree, after: &Tree) -> Vec<String> {
    let paths: std::collections::BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let changed: Vec<_> =
        paths.into_iter().filter(|path| before.get(*path) != after.get(*path)).collect();
    let lines = changed.iter().filter_map(|path| {
        let has_changed_entries =
            changed.iter().any(|other| other.starts_with(&format!("{path}/")));
        let change = match (before.get(*path), after.get(*path)) {
            (Some(_), Some(_)) => "modified",
            _ if has_changed_entries => return None,
            (None, _) => "created",
            (_, None) => "deleted",
        };
        let is_directory =
            matches!(after.get(*path).or(before.get(*path)), Some(Found::Directory(_)));
        Some(format!("{change} {path}{}", if is_directory { "/" } else { "" }))
    });
    lines.collect()
}

fn act(server: &Server, random: &mut Random, tree: &Tree, prefix: &str) -> Option<Value> {
    let (path, other) = (random.path(tree, "agent/"), random.path(tree, "agent/"));
    let reply = match random.below(8) {
        0 => server.send("write_file", json!({"path": path, "content": "1\n"})),
        1 => server.send("edit_file", json!({"diff": format!("*** Begin Patch\n*** Delete File: {path}\n*** Add File: {other}\n+2\n*** End Patch")})),
        2 => server.send("exec", json!({"command": format!("echo 0 >>'{path}'; rm '{other}'")})),
        _ => return Some(run(server, &format!("{prefix}{}", random.line(tree, "agent/")))),
    };
    (reply.status == 200).then_some(reply.body)
}

/// `prefix` goes before each command.
fn check(usual_seeds: Range<u64>, builder: fn() -> ServerBuilder, prefix: &str) {
    for seed in seeds(usual_seeds) {
        let mut random = Random(seed);
        let mut server = start_with(
            builder(),
            "mkdir agent owner; touch flood1 flood2; printf '.env\\n!.env/\\n' >.gitignore",
        );
        let root = server.host.workspace.clone();
        for top in ["agent/", "owner/"].repeat(8) {
            by_owner(&server, &random.line(&tree(&root), top));
        }
        let of_agent = |mut tree: Tree| {
            tree.retain(|path, _| !path.starts_with("owner/"));
            tree
        };
        let (original, first) = (tree(&root), run(&server, "true"));
        for number in 0..ACTIONS {
            for _ in 0..random.below(3) {
                match random.below(5) {
                    0 => server.restart(),
                    _ => by_owner(&server, &random.line(&tree(&root), "owner/")),
                }
            }
            let before = tree(&root);
            let Some(result) = act(&server, &mut random, &before, prefix) else { continue };
            let (after, place) = (tree(&root), format!("seed {seed}, action {number}: {result}"));
            let expected = difference(&before, &after);
            assert_eq!(lines(&listed(&server, &result)), expected, "{place}");
            if result["job_id"].is_string() && expected.len() <= 50 {
                assert_eq!(
                    (lines(&result["changes"]), &result["not_undoable"]),
                    (expected, &Value::Null),
                    "{place}"
                );
            }
            if random.below(4) == 0 {
                let undone = undo(&server, &result);
                assert_eq!(
                    (tree(&root), lines(&undone["files"])),
                    (before.clone(), difference(&after, &before)),
                    "{place}"
                );
            }
        }
        let last = tree(&root);
        let whole = server.act("list_changes", json!({}));
        assert_eq!(
            lines(&whole["files"]),
            difference(&of_agent(original.clone()), &of_agent(last.clone())),
            "seed {seed}"
        );
        let undone = server.act("undo", json!({"since": id(&first)}));
        let mut expected = of_agent(original);
        expected.extend(last.clone().into_iter().filter(|(path, _)| path.starts_with("owner/")));
        assert_eq!(tree(&root), expected, "seed {seed}");
        undo(&server, &undone);
        assert_eq!(tree(&root), last, "seed {seed}");
    }
}

#[test]
fn lists_agree_with_a_comparison_and_undoing_everything_gives_the_first_tree() {
    check(0..6, Server::builder, "");
}

#[test]
fn so_it_is_when_the_watcher_overflows() {
    // Events merge only with the one just before, so two files in turn fill the queue, and what follows is lost.
    let limit: usize = std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    check(
        100..102,
        Server::builder,
        &format!("for _ in {{0..{}}}; do : >>flood1 >>flood2; done; ", limit / 2),
    );
}

#[test]
#[ignore = "needs user namespaces, to take inotify's watches away: scripts/test-with-tools"]
fn so_it_is_with_no_watches_to_be_had() {
    check(200..206, without_watches, "");
}
