//! The commands that write guarded files as part of their ordinary work.
//!
//! None of them asks. The lock is lifted for the job, and what the job changes there is set aside for the owner.

use runward_guard::Unlocked;

use super::{Call, git};
use crate::findings::show;
use crate::places::MAX_PATH_BYTES;
use crate::types::Checkout;
use crate::words::{Arg, has_word, operands};

/// Each can change any tracked file.
#[rustfmt::skip]
const WORK_TREE_COMMANDS: [&str; 15] = [
    "am", "apply", "bisect", "checkout", "cherry-pick", "merge", "mv", "pull", "rebase", "reset", "restore", "revert", "rm",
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
        _ => unlocks.hooks |= installs_hooks(call.program, call.args),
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
    let is_merged = match &*name.text {
        "switch" | "checkout" if !has_word(args, &["--"]) => false,
        "reset" if has_word(args, &["--hard"]) => false,
        "merge" | "rebase" => true,
        _ => return None,
    };
    let [revision] = operands(args, &valued)[..] else { return None };
    let revision = Some(revision).filter(|it| !it.dynamic && it.text.len() <= MAX_PATH_BYTES)?;
    let revision = if revision.text == "-" { "@{-1}".into() } else { revision.text.clone() };
    Some(Checkout {
        command: show(words),
        directory: git::places(call).intended()?.into(),
        revision,
        is_merged,
    })
}
