//! The commands that write guarded files as part of their ordinary work.
//!
//! None of them asks. The lock is lifted for the job, and what the job changes there is set aside for the owner.

use runward_guard::{CheckoutBase, Unlocked};

use super::{Call, git};
use crate::findings::show;
use crate::places::MAX_PATH_BYTES;
use crate::types::Checkout;
use crate::words::{Arg, has_word, operands};

/// Each can change any tracked file.
#[rustfmt::skip]
const WORK_TREE_COMMANDS: [&str; 16] = [
    "am", "apply", "bisect", "checkout", "cherry-pick", "clean", "merge", "mv", "pull", "rebase", "reset", "restore", "revert", "rm",
    "stash", "switch",
];

pub(crate) fn add_unlocks(call: &Call<'_>, unlocks: &mut Unlocked) {
    match git::subcommand(call.args) {
        [name, args @ ..] if call.program == "git" => {
            let changes_work_tree = WORK_TREE_COMMANDS.contains(&&*name.text);
            unlocks.settings |= changes_work_tree;
            unlocks.hooks |=
                changes_work_tree || name.text == "init" || installs_hooks(&name.text, args);
        }
        _ => unlocks.hooks |= installs_hooks(call.program, call.args) || sets_up_project(call),
    }
}

/// As `make setup` and `scripts/bootstrap` do, which often call a hook installer.
fn sets_up_project(call: &Call<'_>) -> bool {
    let is_set_up = |name: &str| {
        ["setup", "bootstrap", "install", "prepare", "hooks", "init", "deps"]
            .iter()
            .any(|it| name.contains(it))
    };
    match call.program {
        "make" | "just" | "task" | "mise" | "rake" | "npm" | "pnpm" | "yarn" | "bun" | "sh"
        | "bash" => call.args.iter().any(|word| !word.text.contains(' ') && is_set_up(&word.text)),
        "install" => false,
        program => is_set_up(program),
    }
}

pub(crate) fn installs_hooks(program: &str, args: &[Arg]) -> bool {
    match program.split('@').next().unwrap_or(program) {
        "husky" | "simple-git-hooks" | "overcommit" => true,
        "pre-commit" | "pre_commit" | "prek" | "lefthook" | "lfs" | "git-lfs" | "hk" => {
            has_word(args, &["install", "uninstall", "update", "track", "--install-hooks"])
        }
        // These run the project's `prepare` script.
        "npm" | "pnpm" | "yarn" | "bun" => {
            args.is_empty() || has_word(args, &["install", "i", "ci", "add", "prepare"])
        }
        _ => false,
    }
}

pub(crate) fn checkout(call: &Call<'_>, words: &[Arg]) -> Option<Checkout> {
    let (name, args) =
        git::subcommand(call.args).split_first().filter(|_| call.program == "git")?;
    let valued = ["-b", "-B", "-c", "-C", "-m", "-s", "-X", "--orphan"];
    let operands = operands(args, &valued);
    let known = |word: &Arg| {
        (!word.dynamic && word.text.len() <= MAX_PATH_BYTES).then(|| word.text.clone())
    };
    let (base, revision) = match (&*name.text, &operands[..]) {
        ("switch" | "checkout", [revision]) if !has_word(args, &["--"]) => {
            (CheckoutBase::Head, known(revision)?)
        }
        ("reset", [revision]) if has_word(args, &["--hard"]) => {
            (CheckoutBase::Head, known(revision)?)
        }
        ("merge" | "rebase", [revision]) => (CheckoutBase::MergeBase, known(revision)?),
        ("pull", []) => (CheckoutBase::MergeBase, "@{upstream}".into()),
        ("cherry-pick" | "revert", [revision]) => (CheckoutBase::Parent, known(revision)?),
        ("stash", []) => (CheckoutBase::WorkTree, "HEAD".into()),
        ("stash", [verb]) if verb.text == "push" => (CheckoutBase::WorkTree, "HEAD".into()),
        ("stash", [verb, rest @ ..]) if matches!(&*verb.text, "pop" | "apply") => {
            (CheckoutBase::Parent, rest.first().map_or(Some("stash@{0}".into()), |it| known(it))?)
        }
        _ => return None,
    };
    let revision = if revision == "-" { "@{-1}".into() } else { revision };
    Some(Checkout {
        command: show(words),
        directory: git::places(call).intended()?.into(),
        revision,
        base,
    })
}
