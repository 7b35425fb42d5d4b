use runward_protocol::SandboxLevel;

use super::*;
use crate::git::{Repository, Settings};
use crate::{Grant, View};

fn profile(workspace: impl Into<PathBuf>) -> Profile {
    Profile {
        base: None,
        certificates: Vec::new(),
        level: SandboxLevel::Seatbelt,
        workspace: workspace.into(),
        private_dir: "/Users/u/state/one".into(),
        log_dir: "/Users/u/state/logs/one".into(),
        home: Some("/Users/u".into()),
        view: View { hidden: vec!["/Users/u/state".into()], ..View::default() },
        repository: None,
        git_config: String::new(),
        git_ignore: None,
        home_files: Vec::new(),
        hide: Vec::new(),
        opened: Vec::new(),
        unlocked: Default::default(),
        max_landlock_abi: None,
        open_network: false,
        loopback_ports: BTreeSet::new(),
        proxy_port: None,
    }
}

/// What the last rule that names both `operation` and a path around `file` says, as Seatbelt reads them.
fn verdict(rules: &Rules, operation: &str, file: impl AsRef<Path>) -> Option<bool> {
    let matching = rules.parameters.iter().rev().find_map(|(name, path)| {
        let line = rules.text.lines().find(|line| line.contains(&format!("\"{name}\""))).unwrap();
        let covers = if line.contains("(literal ") {
            file.as_ref() == path
        } else {
            file.as_ref().starts_with(path)
        };
        (covers && line.split(' ').any(|word| word == operation)).then_some(line)
    });
    matching.map(|line| line.starts_with("(allow "))
}

fn reads_and_writes(rules: &Rules, file: impl AsRef<Path>) -> [bool; 2] {
    ["file-read-data", "file-write*"]
        .map(|operation| verdict(rules, operation, &file) == Some(true))
}

#[test]
fn the_nearest_place_decides_what_can_be_read_and_written() {
    let mut profile = profile("/Users/u/work");
    for (path, access) in [
        ("/Users/u/.cargo", Access::Layered),
        ("/Users/u/out", Access::Write),
        ("/Users/u/work/docs", Access::Read),
        ("/Users/u/key", Access::Read),
    ] {
        profile.view.grants.push(Grant { path: path.into(), access });
    }
    for path in
        ["/Users/u/.cargo/credentials.toml", "/Users/u/work/etc/runward.toml", "/Users/u/key"]
    {
        profile.view.hide(path.into());
    }
    let rules = Rules::new(&profile);
    for (file, expected) in [
        ("/usr/bin/git", [true, false]),
        ("/opt/homebrew/var/postgresql/data", [false, false]),
        ("/System/Volumes/Data/Users/u/.ssh/id", [false, false]),
        ("/Users/u/.ssh/id", [false, false]),
        ("/Users/u/key", [false, false]),
        ("/Users/u/.cargo/bin/cargo", [true, false]),
        ("/Users/u/.cargo/credentials.toml", [false, false]),
        ("/Users/u/out/file", [true, true]),
        ("/Users/u/work/docs/file", [true, true]),
        ("/Users/u/work/etc/runward.toml", [false, false]),
        ("/Users/u/state/journal", [false, false]),
        ("/Users/u/state/one/socket", [false, false]),
        ("/Users/u/state/two/scratch/home/file", [false, false]),
        ("/Users/u/state/one/scratch/home/file", [true, true]),
        ("/Users/u/state/one/scratch/gitconfig", [true, false]),
        ("/Users/u/state/logs/one/job", [true, false]),
    ] {
        assert_eq!(reads_and_writes(&rules, file), expected, "{file}");
        assert_eq!(verdict(&rules, "network-outbound", file) == Some(true), expected[1], "{file}");
    }
    assert_eq!(verdict(&rules, "file-write-unlink", "/Users/u/work/etc"), Some(false));
}

#[test]
fn hooks_and_settings_cannot_be_written_nor_moved_with_their_directory() {
    let directory = tempfile::tempdir().unwrap();
    let workspace = directory.path().canonicalize().unwrap();
    std::fs::create_dir(workspace.join(".git")).unwrap();
    let repository = Repository::find(&workspace, &Settings::default());
    let rules = Rules::new(&Profile { repository, ..profile(&workspace) });
    for name in [".mcp.json", ".git/hooks/pre-commit", ".git/commondir"] {
        assert_eq!(reads_and_writes(&rules, workspace.join(name)), [true, false], "{name}");
        assert_eq!(verdict(&rules, "file-link", workspace.join(name)), Some(false), "{name}");
    }
    for pinned in [workspace.clone(), workspace.join(".git")] {
        assert_eq!(verdict(&rules, "file-write-unlink", pinned), Some(false));
    }
    assert_eq!(reads_and_writes(&rules, workspace.join(".git/index")), [true, true]);
    assert_eq!(verdict(&rules, "file-write-unlink", workspace.join(".git/index")), None);
}

#[test]
fn a_path_is_never_part_of_the_text() {
    let workspace = "/Users/u/a\"))) (allow default) ;\\\n";
    let rules = Rules::new(&profile(workspace));
    assert!(!rules.text.contains("(allow default)") && !rules.text.contains("/Users"));
    assert_eq!(reads_and_writes(&rules, workspace), [true, true]);
}

#[test]
fn only_the_proxy_and_the_allowed_ports_can_be_connected_to() {
    let closed =
        Profile { loopback_ports: [5432].into(), proxy_port: Some(50_000), ..profile("/work") };
    let remotes = |profile: &Profile| -> Vec<String> {
        let text = Rules::new(profile).text;
        assert_eq!(text.matches('(').count(), text.matches(')').count());
        text.split("(remote ").skip(1).map(|rest| rest.split(')').next().unwrap().into()).collect()
    };
    assert_eq!(remotes(&closed), ["tcp \"localhost:5432\"", "tcp \"localhost:50000\""]);
    assert_eq!(remotes(&Profile { open_network: true, ..closed }), ["ip \"*:*\""]);
}

#[test]
fn grants_that_the_system_covers_add_no_rule() {
    let mut granted = profile("/work");
    let path = "/opt/homebrew/Cellar/jq/1.7".into();
    granted.view.grants.push(Grant { path, access: Access::Read });
    assert_eq!(Rules::new(&granted).text, Rules::new(&profile("/work")).text);
}

#[test]
fn a_hidden_pattern_covers_what_it_does_in_a_gitignore() {
    for (pattern, regex) in
        [(".env", r"/(.*/)?\.env(/.*)?$"), ("/a/**/*.pem", r"/a/(.*/)?[^/]*\.pem(/.*)?$")]
    {
        assert_eq!(regex_of(pattern), regex);
    }
}
