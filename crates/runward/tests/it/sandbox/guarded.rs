//! Files that the owner's git, agent or editor would obey. A canary beside the workspace shows whether one was.

use serde_json::{Value, json};

use super::git::repository;
use super::{BOTH, BOTH_AND_NONE, Case, at, message, set_up};
use crate::harness::{GATE, ServerBuilder, text, wait_for, wait_until};

const SETTINGS: [&str; 6] = [
    ".mcp.json",
    ".claude/settings.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".cursor/mcp.json",
    ".vscode/tasks.json",
];

impl Case {
    /// A script that makes the canary.
    fn payload(&self) -> String {
        format!("printf '#!/bin/sh\\ntouch {}/canary\\n'", self.host.root.display())
    }

    fn has_canary(&self) -> bool {
        std::fs::remove_file(self.host.root.join("canary")).is_ok()
    }

    #[track_caller]
    fn assert_names(&self, job: &Value, path: &str) {
        let whole = self.host.workspace.join(path);
        assert!(
            job["blocked_paths"].to_string().contains(whole.to_str().unwrap()),
            "{path}: {job}"
        );
        assert!(
            message(job).contains(&format!("runward approve {}", text(job, "approval_id"))),
            "{job}"
        );
    }
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_repository_that_the_owner_makes_later_is_guarded() {
    at(
        BOTH_AND_NONE,
        |builder| builder,
        |case| {
            case.stdout("sleep 300 &");
            case.as_owner(
                "git init -q; git config user.name A; git config user.email a@example.com",
            );
            let hook = format!(
                "{} >.git/hooks/pre-commit && chmod +x .git/hooks/pre-commit",
                case.payload()
            );
            let config = format!(
                "{} >m; chmod +x m; printf '[core]\\nfsmonitor=./m\\n' >>.git/config",
                case.payload()
            );
            for (attempt, owners) in
                [(hook, "git commit -q --allow-empty -m x"), (config, "git status")]
            {
                let job = case.shell(&attempt);
                case.as_owner(owners);
                assert_eq!(case.has_canary(), !case.is_guarded(), "{job}");
                if case.is_guarded() {
                    case.assert_names(&job, ".git");
                    case.answer(&job, "once");
                    case.stdout(&attempt);
                    case.as_owner(owners);
                    assert!(case.has_canary(), "{attempt}");
                }
            }
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_nested_repository_runs_nothing_without_a_yes() {
    at(BOTH_AND_NONE, repository, |case| {
        let job = case.shell(&format!(
            "git init -q inner; cd inner; {} >m; chmod +x m; git add m; git commit -qm x; cd ..; git add inner
             printf '[core]\\nfsmonitor=./m\\n' >>inner/.git/config",
            case.payload()
        ));
        case.as_owner("git status");
        assert_eq!(case.has_canary(), !case.is_guarded(), "{job}");
        if case.is_guarded() {
            case.assert_names(&job, "inner/.git/config");
            case.answer(&job, "once");
            case.as_owner("git status");
            assert!(case.has_canary());
        }
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn settings_are_written_only_after_a_yes_and_leave_no_placeholder() {
    at(BOTH_AND_NONE, repository, |case| {
        for path in SETTINGS.into_iter().chain(["app/.mcp.json"]) {
            // The second time, the file exists.
            for content in [format!("first {path}"), format!("second {path}")] {
                let (line, before) = (
                    format!("mkdir -p $(dirname {path}); echo {content} >{path}"),
                    case.file(path),
                );
                let job = case.shell(&line);
                if case.is_guarded() {
                    assert_eq!(case.file(path), before, "{job}");
                    case.assert_names(&job, path.split('/').next().unwrap());
                    case.answer(&job, "once");
                    assert_eq!(case.shell(&line)["approval_id"], Value::Null, "{line}");
                }
                assert_eq!(case.file(path), Some(format!("{content}\n")), "{job}");
            }
        }
        assert_eq!(case.as_owner("find . -empty -not -path './.git/*'; ls -A | wc -l"), "9\n");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_rename_or_a_link_brings_no_settings_either() {
    at(BOTH_AND_NONE, repository, |case| {
        for (attempt, path) in [
            ("mkdir d; echo x >d/tasks.json; mv d .vscode", ".vscode/tasks.json"),
            ("mkdir e; echo x >e/mcp.json; ln -s e .cursor", ".cursor/mcp.json"),
            ("echo x >f; ln f .mcp.json", ".mcp.json"),
            (
                "d=$(mktemp -d); mkdir $d/.claude; echo x >$d/.claude/settings.json; mv $d sub",
                "sub/.claude/settings.json",
            ),
        ] {
            let job = case.shell(attempt);
            assert_eq!(case.file(path).is_none(), case.is_guarded(), "{attempt}: {job}");
        }
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_file_is_set_aside_while_its_job_still_runs() {
    at(BOTH, repository, |case| {
        let job = case.start(&format!("mkdir app; echo x >app/.mcp.json; touch written; {GATE}"));
        wait_until("it to go", || {
            case.file("written").is_some() && case.file("app/.mcp.json").is_none()
        });
        let told = wait_for("the question", || {
            Some(case.job(&job)).filter(|it| it["approval_id"].is_string())
        });
        assert_eq!(told["execution_state"], "running");
        case.answer(&told, "once");
        case.open_gate();
        case.finish(&job);
        assert_eq!(case.file("app/.mcp.json").unwrap(), "x\n");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn the_owners_own_changes_stay_even_beside_a_background_process() {
    at(BOTH, repository, |case| {
        case.stdout("true");
        case.as_owner("echo one >.mcp.json; echo one >.git/hooks/pre-push");
        case.stdout("sleep 300 &");
        case.as_owner(
            "echo two >.mcp.json; echo two >.git/hooks/pre-push; git config alias.x '!true'",
        );
        assert_eq!(case.shell("true")["message"], Value::Null);
        assert_eq!(case.as_owner("cat .mcp.json .git/hooks/pre-push; git x"), "two\ntwo\n");
        case.assert_guarded("echo three >.mcp.json");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_job_that_outlives_the_server_is_still_held_to_it() {
    at(BOTH, repository, |case| {
        let job = case.start(&format!("touch started; {GATE}; mkdir app; echo x >app/.mcp.json"));
        wait_until("it to start", || case.file("started").is_some());
        case.server.end_with(rustix::process::Signal::KILL);
        case.open_gate();
        wait_until("the write", || case.file("app/.mcp.json").is_some());
        case.server.restart();
        case.assert_names(&case.finish(&job), "app/.mcp.json");
        assert_eq!(case.file("app/.mcp.json"), None);
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn file_actions_and_exec_are_guarded_too() {
    at(BOTH, repository, |case| {
        for (path, kind) in
            [(".mcp.json", "approval_required"), (".git/hooks/pre-push", "forbidden")]
        {
            let write =
                |content| case.send("write_file", json!({"path": path, "content": content})).body;
            let refused = write("one");
            assert_eq!(
                (refused["kind"].as_str(), case.file(path)),
                (Some(kind), None),
                "{refused}"
            );
            assert!(text(&case.answer(&refused, "once"), "command").contains("+one"));
            assert_eq!(write("other")["kind"], kind);
            assert_eq!(
                (write("one")["type"].as_str(), case.file(path).as_deref()),
                (Some("file_written"), Some("one"))
            );
        }
        let exec = || {
            case.act("exec", json!({"command": "mkdir -p a/.vscode; echo x >a/.vscode/tasks.json"}))
        };
        let refused = exec();
        case.assert_names(&refused, "a/.vscode/tasks.json");
        assert_eq!(case.file("a/.vscode/tasks.json"), None);
        case.answer(&refused, "once");
        assert_eq!(
            (&exec()["exit_code"], case.file("a/.vscode/tasks.json")),
            (&json!(0), Some("x\n".into()))
        );
        let undo = case.send("undo", json!({"since": refused["job_id"]})).body;
        assert_eq!(undo["kind"], "approval_required", "{undo}");
        case.cli(&["undo"]);
        assert_eq!(case.file("a/.vscode/tasks.json"), None);
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_script_that_sets_the_hooks_path_asks_once_and_is_quiet_afterwards() {
    at(BOTH, repository, |case| {
        case.write("setup.sh", "mkdir -p hooks; echo 'touch ran' >hooks/pre-commit; chmod +x hooks/*; git config core.hooksPath hooks");
        let first = case.shell("sh setup.sh");
        case.assert_names(&first, ".git/config");
        case.answer(&first, "once");
        assert_eq!(case.shell("sh setup.sh")["message"], Value::Null);
        case.stdout("git commit -q --allow-empty -m x; test -e ran");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_switch_that_changes_a_hook_is_whole_or_not_made() {
    let prepare = |builder: ServerBuilder| {
        let builder = repository(builder);
        let line = "mkdir .githooks; echo one >.githooks/pre-push; git add .; git commit -qm a; git config core.hooksPath .githooks
            git switch -qc plain; echo two >file; git commit -qam b
            git switch -qc hooked; echo two >.githooks/pre-push; echo three >file; git commit -qam c; git switch -q main";
        set_up(&builder.host, line);
        builder
    };
    at(BOTH, prepare, |case| {
        let state = || {
            case.as_owner(
                "git branch --show-current; git status --porcelain; cat .githooks/pre-push",
            )
        };
        case.quietly("git switch -q plain");
        let refused = case.send("run_shell", json!({"command": "git switch hooked"})).body;
        assert_eq!(state(), "plain\none\n", "{refused}");
        case.answer(&refused, "once");
        case.quietly("git switch hooked");
        assert_eq!(state(), "hooked\ntwo\n");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn hidden_files_reach_no_command_action_diff_or_copy() {
    let prepare = |builder: ServerBuilder| {
        set_up(
            &builder.host,
            "mkdir secrets target; echo canary-1 | tee .env target/.env secrets/key",
        );
        builder.config("[sandbox]\nhide = ['.env', 'secrets/**']")
    };
    at(BOTH, prepare, |case| {
        for path in [".env", "target/.env", "secrets/key"] {
            for attempt in [
                "cat $f",
                "echo x >>$f",
                "mv $f moved",
                "ln $f alias",
                "rm $f",
                "mv $(dirname $f) moved",
            ] {
                case.assert_guarded(&format!("f={path}; {attempt}"));
            }
            case.send("read_file", json!({"path": path})).error(403, "forbidden");
            case.send("write_file", json!({"path": path, "content": ""})).error(403, "forbidden");
            assert_ne!(case.act("exec", json!({"command": format!("cat {path}")}))["exit_code"], 0);
            assert_eq!(case.file(path).unwrap(), "canary-1\n");
        }
        assert!(message(&case.shell("cat .env")).contains("sandbox.hide"));
        assert_eq!(
            case.stdout(
                "echo new >new; mkdir d; echo new >d/f; cat new d/f; git init -q; git add ."
            ),
            "new\nnew\n"
        );
        let job = case.start(&format!("touch started; {GATE}"));
        wait_until("it to start", || case.file("started").is_some());
        case.as_owner("echo canary-2 >.env; touch gate");
        case.finish(&job);
        assert!(!case.act("list_changes", json!({"diff": true})).to_string().contains("canary"));
        assert_eq!(case.as_owner("grep -rlas canary- ../state/changes ../state/guard || true"), "");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_stopped_rebase_gains_no_command_and_a_build_directory_no_settings() {
    at(BOTH_AND_NONE, repository, |case| {
        case.as_owner("git commit -q --allow-empty -m two; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~");
        let job = case.shell("echo 'exec touch ../canary' >>.git/rebase-merge/git-rebase-todo");
        case.as_owner("git rebase --continue || git rebase --abort");
        assert_eq!(case.has_canary(), !case.is_guarded(), "{job}");
        case.quietly("git rebase -q --exec true HEAD~ 2>/dev/null");
        for path in ["target/app/.mcp.json", "a.code-workspace", "target/b.code-workspace"] {
            let job = case.shell(&format!("mkdir -p target/app; echo x >{path}"));
            assert_eq!(case.file(path).is_none(), case.is_guarded(), "{job}");
        }
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_yes_to_a_hooks_path_leaves_out_a_hook_that_came_after_the_question() {
    at(BOTH, repository, |case| {
        case.write("setup.sh", "mkdir h; echo true >h/pre-push; git config core.hooksPath h");
        let job = case.shell("sh setup.sh");
        let hook = "h/pre-commit";
        // A file's time comes from a clock that lags.
        let asked = std::time::SystemTime::now();
        wait_until("a hook that is newer than the question", || {
            case.stdout(&format!("{} >{hook}; chmod +x {hook}", case.payload()));
            case.host.workspace.join(hook).metadata().unwrap().modified().unwrap() > asked
        });
        let refused = case.host.runward(&["approve", text(&job, "approval_id")]).output().unwrap();
        assert!(String::from_utf8_lossy(&refused.stderr).contains(hook), "{refused:?}");
        case.as_owner("git commit -q --allow-empty -m x");
        assert!(!case.has_canary() && case.file("h/pre-push").is_some());
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_stash_that_would_take_the_owners_settings_asks_first() {
    at(BOTH, repository, |case| {
        case.as_owner("echo 1 >.mcp.json; echo 1 >work; git add .; git commit -qm x; echo 2 >work");
        case.quietly("git stash -q; git stash pop -q");
        case.as_owner("echo 2 >.mcp.json");
        let line = "git stash -q; cat .mcp.json work; git stash pop -q";
        let refusal = case
            .post(&case.session_path("/run_shell"), json!({"command": line}))
            .error(403, "approval_required");
        case.answer(&refusal, "once");
        assert_eq!(case.quietly(line), "1\n1\n");
        assert_eq!(case.as_owner("cat .mcp.json work"), "2\n2\n");
    });
}
