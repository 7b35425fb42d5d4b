//! The real build script under real cargo and git, in a project that is small enough to build many times.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

const MANIFEST: &str = "[package]\nname = 'small'\nversion = '1.2.3'\nedition = '2024'\n";

struct Project {
    outer: TempDir,
    root: PathBuf,
}

impl Project {
    fn new() -> Self {
        let outer = TempDir::new().unwrap();
        let root = outer.path().join("project");
        for (name, text) in [
            ("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['crates/*']\n"),
            (".gitignore", "target\nCargo.lock\n"),
            ("docs/page.md", "text"),
            ("crates/small/Cargo.toml", MANIFEST),
            ("crates/small/build.rs", include_str!("../../../build.rs")),
            ("crates/small/src/main.rs", r#"fn main() { print!(env!("RUNWARD_VERSION")) }"#),
        ] {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
        Self { outer, root }
    }

    /// Gives stdout and stderr.
    fn shell(&self, line: &str) -> (String, String) {
        let mut bash = Command::new("bash");
        for name in ["RUNWARD_BUILD_COMMIT", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            bash.env_remove(name);
        }
        bash.args(["-ec", line])
            .current_dir(&self.root)
            .env("CARGO", env!("CARGO"))
            .env("CARGO_HOME", self.outer.path().join("cargo"))
            .env("CARGO_TARGET_DIR", self.root.join("target"))
            .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_SYSTEM", "/dev/null")])
            .envs([("GIT_AUTHOR_NAME", "test"), ("GIT_COMMITTER_NAME", "test")])
            .env("EMAIL", "test@example.com");
        let output = super::user::output(bash.stdin(std::process::Stdio::null()));
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(output.status.success(), "{line}: {stderr}");
        (stdout, stderr)
    }

    /// Also checks that the next build has nothing to do.
    fn version_after(&self, line: &str) -> String {
        self.shell(line);
        let (version, _) = self.shell(r#""$CARGO" run"#);
        let (_, log) = self.shell(r#""$CARGO" build --verbose"#);
        assert!(!log.contains("Running"), "{line}: {log}");
        version
    }

    fn at_head(&self, state: &str) -> String {
        format!("1.2.3 (commit {:.12}, {state})", self.shell("git rev-parse HEAD").0)
    }
}

const FIRST_COMMIT: &str = "git init -q; git add .; git commit -qm first";

#[test]
fn it_follows_commits_and_edits_and_otherwise_builds_nothing() {
    let project = Project::new();
    for (line, state) in [
        (FIRST_COMMIT, "clean"),
        ("echo more >>docs/page.md", "dirty"),
        ("git commit -qam second; git pack-refs --all", "clean"),
        ("git update-ref HEAD $(git commit-tree -m third HEAD^{tree})", "clean"),
        ("mv docs/page.md untracked.md", "dirty"),
        ("mv untracked.md docs/page.md; touch new.md", "clean"),
        ("git add new.md", "dirty"),
    ] {
        assert_eq!(project.version_after(line), project.at_head(state), "after {line}");
    }
}

#[test]
fn cargos_own_checkout_is_clean() {
    let project = Project::new();
    project.shell(FIRST_COMMIT);
    let line = r#""$CARGO" install --debug --git "file://$PWD" --root .. small; ../bin/small"#;
    assert_eq!(project.shell(line).0, project.at_head("clean"));
}

#[test]
fn without_its_own_repository_the_commit_is_unknown_unless_given() {
    let inside_another = format!("cd ..; {FIRST_COMMIT}");
    for line in ["true", &inside_another] {
        assert_eq!(Project::new().version_after(line), "1.2.3 (commit unknown)");
    }
    let project = Project::new();
    let given =
        |value| project.shell(&format!(r#"RUNWARD_BUILD_COMMIT={value} "$CARGO" run || :"#));
    assert_eq!(given("0123456789abcdef").0, "1.2.3 (commit 0123456789ab, clean)");
    assert_eq!(given("0123456-dirty").0, "1.2.3 (commit 0123456, dirty)");
    assert!(given("main").1.contains("not a commit's hash"));
}
