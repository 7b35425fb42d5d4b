//! Git commands that push, discard work, or write the repository's config.

use super::{Call, DISCARD, FORCE_PUSH, GIT_CONFIG, PUSH};
use crate::places::Places;
use crate::types::{Finding, Push};
use crate::words::{
    Arg, after_options, has_long, has_option, has_short, has_word, join, operands, option_value,
};

const GLOBAL_VALUED: &[&str] =
    &["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"];
const PUSH_VALUED: &[&str] = &["-o", "--push-option", "--repo", "--receive-pack", "--exec"];
const LONGEST_REMOTE: usize = 2048;

/// The words from the subcommand on.
pub(crate) fn subcommand(args: &[Arg]) -> &[Arg] {
    after_options(args, GLOBAL_VALUED)
}

/// A shell line that git would run for its caller.
pub(crate) fn inner_line(args: &[Arg]) -> Option<String> {
    let [name, args @ ..] = subcommand(args) else { return None };
    match (&*name.text, after_options(args, &[])) {
        ("rebase", _) => option_value(args, &["-x", "--exec"]).map(|line| line.text),
        ("submodule", [verb, line @ ..]) if verb.text == "foreach" => {
            Some(join(after_options(line, &[])))
        }
        ("bisect", [verb, line @ ..]) if verb.text == "run" => Some(join(line)),
        _ => None,
    }
}

pub(super) fn check(call: &Call<'_>) -> Vec<Finding> {
    let words = subcommand(call.args);
    let [name, args @ ..] = words else { return Vec::new() };
    let places = || places(&call.args[..call.args.len() - words.len()], &call.scope.places);
    let mut findings = Vec::new();
    if name.text == "push" {
        findings.push(push(args, &places()));
    } else if discards(&name.text, args) {
        findings.push(DISCARD.finding());
    }
    // A repository elsewhere, such as a clone under /tmp, is not the guarded one.
    let may_be_guarded = |place: Option<&std::path::Path>| {
        place.is_none_or(|path| {
            path.starts_with(call.context.workspace) || !path.starts_with("/tmp")
        })
    };
    if call.context.guarded_repository
        && writes_config(&name.text, args)
        && places().all().any(may_be_guarded)
    {
        findings.push(Finding { writes_git_config: true, ..GIT_CONFIG.finding() });
    }
    findings
}

/// Where git runs, after its global options.
fn places(options: &[Arg], start: &Places) -> Places {
    if options.iter().any(|option| option.text.starts_with("--git-dir")) {
        return Places::at(None);
    }
    let directories = options.windows(2).filter(|pair| pair[0].text == "-C");
    directories.fold(start.clone(), |places, pair| places.entered(&pair[1]))
}

fn push(args: &[Arg], places: &Places) -> Finding {
    let operands = operands(args, PUSH_VALUED);
    let forcing = ["force-with-lease", "mirror", "prune", "delete"];
    let is_forced = has_short(args, 'f')
        || has_short(args, 'd')
        || forcing.iter().any(|name| has_long(args, name))
        || operands.iter().any(|refspec| refspec.text.starts_with(['+', ':']));
    let remote = operands.first().copied().cloned().or_else(|| option_value(args, &["--repo"]));
    let remote = remote.map(|remote| remote.text.chars().take(LONGEST_REMOTE).collect());
    let push = Some(Push { directory: places.intended().map(Into::into), remote });
    let rule = if is_forced { FORCE_PUSH } else { PUSH };
    Finding { rememberable: !is_forced, push, ..rule.finding() }
}

fn verb(args: &[Arg]) -> &str {
    after_options(args, &[]).first().map_or("", |verb| &verb.text)
}

fn discards(name: &str, args: &[Arg]) -> bool {
    let is_forced = has_option(args, 'f', "force");
    // Restoring one named file is no more than writing it.
    let whole_tree = || has_word(args, &[".", "./", "..", "*", ":/", ":/*"]);
    match name {
        "reset" => has_long(args, "hard"),
        "clean" => is_forced && !has_option(args, 'n', "dry-run"),
        "checkout" => {
            has_word(args, &["-f", "-qf", "-fq", "-fb", "-fB", "--force"]) || whole_tree()
        }
        "switch" => has_word(args, &["-f", "--force", "--discard-changes"]),
        "restore" => {
            whole_tree() && (!has_option(args, 'S', "staged") || has_option(args, 'W', "worktree"))
        }
        "stash" => args.first().is_some_and(|verb| matches!(&*verb.text, "drop" | "clear")),
        "worktree" => verb(args) == "remove" && is_forced,
        _ => false,
    }
}

fn writes_config(name: &str, args: &[Arg]) -> bool {
    let tracks = || has_word(args, &["-t", "--track", "--track=direct", "--track=inherit"]);
    match name {
        "config" => sets_local_value(args),
        "remote" => {
            matches!(verb(args), "add" | "set-url" | "rename" | "remove" | "rm" | "set-branches")
        }
        "push" => has_option(args, 'u', "set-upstream"),
        "fetch" | "pull" => has_word(args, &["--set-upstream"]),
        "branch" => {
            let long = ["set-upstream-to", "unset-upstream", "move", "copy", "edit-description"];
            "umMcC".chars().any(|letter| has_short(args, letter))
                || long.iter().any(|name| has_long(args, name))
                || tracks()
        }
        "checkout" | "switch" | "worktree" => tracks(),
        "submodule" => {
            matches!(verb(args), "add" | "init" | "deinit" | "sync" | "set-url")
                || has_word(args, &["--init"])
        }
        "sparse-checkout" => matches!(verb(args), "init" | "set" | "add" | "disable"),
        "maintenance" => matches!(verb(args), "register" | "start"),
        "lfs" => verb(args) == "install" && has_word(args, &["--local"]),
        _ => false,
    }
}

fn sets_local_value(args: &[Arg]) -> bool {
    let file = option_value(args, &["-f", "--file"]);
    if has_word(args, &["--global", "--system"])
        || file.is_some_and(|file| !file.dynamic && !file.text.contains(".git/"))
    {
        return false;
    }
    let words = operands(args, &["-f", "--file", "--type", "--default", "--blob", "--comment"]);
    let first = words.first().map_or("", |word| &word.text);
    let reads = matches!(first, "get" | "list") || args.iter().any(|a| a.text.starts_with("--get"));
    let edits = ["--unset", "--unset-all", "--remove-section", "--edit", "-e"];
    !reads && (words.len() > 1 || first == "edit" || has_word(args, &edits))
}
