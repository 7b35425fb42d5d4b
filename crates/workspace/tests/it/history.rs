//! This repository's own commits, as edits.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::site::{Site, git};

const NEWEST_COMMITS: &str = "--max-count=300";
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

#[test]
#[ignore = "needs the repository's git history"]
fn each_commits_diff_applied_to_its_parent_gives_its_tree() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let run = |args: &[&str]| git(&repository, args);
    let text = |args: &[&str]| String::from_utf8(run(args)).unwrap();
    let mut replayed = 0;
    for line in text(&["rev-list", "--no-merges", "--parents", NEWEST_COMMITS, "HEAD"]).lines() {
        let (commit, parent) = line.split_once(' ').unwrap_or((line, EMPTY_TREE));
        let site = Site::new(&[]);
        let (mut expected, mut args) = (Vec::new(), vec!["diff", "-M", parent, commit, "--"]);
        let changes = text(&["diff", "--raw", "--no-abbrev", "--no-renames", "-z", parent, commit]);
        for change in changes.split_terminator('\0').collect::<Vec<_>>().chunks(2) {
            let (fields, name): (Vec<_>, _) = (change[0][1..].split(' ').collect(), change[1]);
            let [old, new] = [0, 1].map(|side| {
                fields[side]
                    .starts_with("100")
                    .then(|| (fields[side], run(&["cat-file", "blob", fields[side + 2]])))
            });
            let is_text = |bytes: &[u8]| !bytes.contains(&0) && str::from_utf8(bytes).is_ok();
            let is_link = fields[..2].iter().any(|mode| ["120000", "160000"].contains(mode));
            if is_link || old.iter().chain(&new).any(|(_, bytes)| !is_text(bytes)) {
                continue;
            }
            if let Some((mode, bytes)) = old {
                site.put(name, bytes);
                let mode = u32::from_str_radix(&mode[3..], 8).unwrap();
                fs::set_permissions(site.dir.join(name), fs::Permissions::from_mode(mode)).unwrap();
            }
            args.push(name);
            expected.push((name, new.map(|(mode, bytes)| (mode == "100755", bytes))));
        }
        if expected.is_empty() {
            continue;
        }
        let workspace = runward_workspace::Workspace::new(site.root.clone(), Default::default());
        let request = runward_protocol::EditFile { diff: Some(text(&args)), ..Default::default() };
        let change =
            workspace.prepare_edit(&request).unwrap_or_else(|error| panic!("{commit}: {error}"));
        change.apply(|| ()).unwrap();
        for (name, expected) in expected {
            let found = fs::metadata(site.dir.join(name)).ok();
            let found =
                found.map(|found| (found.permissions().mode() & 0o100 != 0, site.bytes(name)));
            assert!(found == expected, "{commit}: {name} differs");
        }
        replayed += 1;
    }
    println!("replayed {replayed} commits");
    assert!(replayed > 0);
}
