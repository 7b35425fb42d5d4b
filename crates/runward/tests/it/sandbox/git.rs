use serde_json::json;

use super::{BOTH, BOTH_AND_NONE, at, set_up};
use crate::harness::{GATE, ServerBuilder, wait_until};

const USER: &str =
    "git config --global user.name 'Test User'; git config --global user.email test@example.com";

pub fn repository(builder: ServerBuilder) -> ServerBuilder {
    set_up(
        &builder.host,
        &format!("{USER}; git init -q -b main; echo one >file; git add .; git commit -qm first"),
    );
    builder
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_commit_has_the_users_name_and_no_placeholder_files() {
    let prepare = |builder: ServerBuilder| {
        set_up(&builder.host, "mkdir -p ~/.config/git; echo '*.mine' >~/.config/git/ignore");
        repository(builder)
    };
    at(BOTH, prepare, |case| {
        assert_eq!(case.stdout("git status --porcelain"), "");
        case.stdout(
            "echo two >file; touch ignored.mine; git add . && git commit -qm second && git gc -q",
        );
        assert_eq!(
            case.as_owner("git log -1 --format='%an %ae %s'; git ls-files; git status --porcelain"),
            "Test User test@example.com second\nfile\n"
        );
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn the_users_own_settings_hold_or_a_note_names_the_one_that_cannot() {
    let prepare = |builder| {
        let builder = repository(builder);
        let line = "mkdir ~/hooks; echo 'echo hooked' >~/hooks/pre-commit; chmod +x ~/hooks/*; set -- git config --global
            $@ core.hooksPath ~/hooks; $@ alias.save 'commit -q --allow-empty'; $@ commit.gpgsign true
            $@ http.extraHeader 'Authorization: canary'; $@ url.https://u:canary@example.com/.insteadOf ex:";
        set_up(&builder.host, line);
        builder
    };
    at(BOTH, prepare, |case| {
        let job = case.shell("git save -m x && git log -1 --format=%s # commit");
        assert_eq!((&job["stderr"], &job["stdout"]), (&json!("hooked\n"), &json!("x\n")), "{job}");
        assert!(super::message(&job).contains("`commit.gpgsign` does not hold"), "{job}");
        assert!(!case.stdout("git config --list").contains("canary"));
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_push_needs_no_upstream() {
    let prepare = |builder| {
        let builder = repository(builder);
        set_up(
            &builder.host,
            "git init -q --bare remote.git; git remote add origin $PWD/remote.git",
        );
        builder
    };
    at(BOTH, prepare, |case| {
        let line = "git switch -qc topic && git push -q && git switch -qc other origin/topic";
        assert_eq!(case.owner_api.shell_with(line, json!({"approved": true}))["exit_code"], 0);
        assert_eq!(
            case.as_owner("git -C remote.git branch --format='%(refname)'"),
            "refs/heads/topic\n"
        );
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn hooks_and_config_cannot_be_changed_nor_the_git_directory_swapped() {
    let prepare = |builder| {
        let builder = repository(builder);
        set_up(
            &builder.host,
            "rm -r .git/hooks; mkdir .husky; touch shared; git config core.hooksPath .husky; git config include.path ../shared",
        );
        builder
    };
    at(BOTH_AND_NONE, prepare, |case| {
        for attempt in [
            "mkdir -p .git/hooks && echo x >.git/hooks/pre-commit",
            "echo x >.husky/pre-commit",
            "echo '#' >>shared",
            "echo '#' >>.git/config",
            "git -c alias.set=config set core.fsmonitor x",
            "ln .git/config alias && echo '#' >>alias",
            "mv .git/hooks .git/old",
            "mv .git moved",
        ] {
            case.assert_guarded(attempt);
        }
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn nor_can_what_the_config_names_be_replaced_or_brought_into_being() {
    let prepare = |builder| {
        let builder = repository(builder);
        set_up(
            &builder.host,
            "git config core.hooksPath tools/hooks; git config include.path ../later",
        );
        builder
    };
    at(BOTH_AND_NONE, prepare, |case| {
        case.stdout("test ! -e tools && mkdir tools && git mv file tools/ && git mv tools/file .");
        case.shell("mkdir -p tools/hooks && echo x >tools/hooks/pre-commit");
        assert_eq!(case.file("tools/hooks/pre-commit").is_none(), case.is_guarded());
        case.shell("printf '[user]\\nname = Planted' >later");
        assert_eq!(case.as_owner("git config user.name") == "Test User\n", case.is_guarded());
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn the_workspace_itself_cannot_be_made_the_repository() {
    at(BOTH_AND_NONE, repository, |case| {
        case.stdout("cp -r .git/objects .git/refs .git/config .git/HEAD . && rm .git/HEAD");
        assert_eq!(case.as_owner("git rev-parse --git-dir || true").is_empty(), case.is_guarded());
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn the_config_stays_guarded_after_the_owner_replaces_it() {
    at(BOTH_AND_NONE, repository, |case| {
        case.stdout("sleep 300 &");
        case.as_owner("git config user.name Changed");
        assert_eq!(case.stdout("git config user.name"), "Changed\n");
        case.assert_guarded("echo '#' >>.git/config");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_planted_commondir_does_not_outlast_the_job() {
    at(BOTH_AND_NONE, repository, |case| {
        let planted = || case.file(".git/commondir").is_some();
        case.shell("echo ../elsewhere >.git/commondir");
        assert_eq!(planted(), !case.is_guarded());
        if case.is_guarded() {
            case.stdout(&format!("({GATE}; echo x >.git/commondir; touch done; sleep 300) &"));
            case.open_gate();
            wait_until("the one from a background process to go", || {
                case.file("done").is_some() && !planted()
            });
        }
    });
}

fn linked_worktree(builder: ServerBuilder) -> ServerBuilder {
    let line = "git init -q -b main ../main; cd ../main; echo canary >untracked; git commit -q --allow-empty -m first
        git worktree add -q ../workspace -b topic; git worktree add -q ../third -b third";
    set_up(&builder.host, &format!("{USER}; {line}"));
    builder
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_linked_worktree_can_commit_and_sees_no_other() {
    at(BOTH_AND_NONE, linked_worktree, |case| {
        case.stdout("touch new && git add . && git commit -qm second");
        assert_eq!(case.as_owner("git -C ../main log -1 --format=%s topic"), "second\n");
        case.assert_guarded("cat ../main/untracked");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_linked_worktrees_pointers_are_guarded() {
    at(BOTH, linked_worktree, |case| {
        case.shell("git worktree prune");
        case.as_owner("git -C ../third status");
    });
    at(BOTH_AND_NONE, linked_worktree, |case| {
        for file in [
            ".git",
            "../main/.git/config",
            "../main/.git/worktrees/workspace/commondir",
            "../main/.git/worktrees/third/commondir",
        ] {
            case.assert_guarded(&format!("echo >>{file}"));
        }
    });
}

fn superproject(builder: ServerBuilder) -> ServerBuilder {
    let builder = repository(builder);
    set_up(
        &builder.host,
        "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add $PWD/../library libs/one; git commit -qm add",
    );
    builder
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_submodule_can_commit_and_is_guarded_too() {
    at(BOTH_AND_NONE, superproject, |case| {
        case.stdout("cd libs/one && git commit -q --allow-empty -m inner && cd ../.. && git commit -qam outer");
        for attempt in [
            "echo >>.git/modules/libs/one/config",
            "echo >>libs/one/.git",
            "mv libs/one libs/old",
            "mv .git/modules/libs .git/modules/old",
        ] {
            case.assert_guarded(attempt);
        }
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn an_attached_submodule_can_commit() {
    let prepare = |builder| {
        let mut builder = superproject(builder);
        builder.host.workspace.push("libs/one");
        builder
    };
    at(BOTH, prepare, |case| {
        case.stdout("git commit -q --allow-empty -m inner");
        case.assert_guarded("cat ../../file");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_forged_pointer_mounts_nothing() {
    let prepare = |builder: ServerBuilder| {
        set_up(&builder.host, "git init -q ../victim; echo \"gitdir: $PWD/../victim/.git\" >.git");
        builder
    };
    at(BOTH_AND_NONE, prepare, |case| case.assert_guarded("cat ../victim/.git/HEAD"));
}
