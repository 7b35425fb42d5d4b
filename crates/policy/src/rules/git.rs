//! Git commands that push, discard work, or put a program in a repository's config.

use std::collections::BTreeMap;
use std::path::PathBuf;

use runward_guard::is_risky;
use runward_protocol::Decision;

use super::{Call, DISCARD, FORCE_PUSH, GIT_CONFIG, PUSH};
use crate::places::{FRESH, Places, resolve};
use crate::types::{Finding, Push};
use crate::words::{
    Arg, after_options, footprint, has_long, has_option, has_short, has_word, join, operands,
    option_value, takes_next,
};

const GLOBAL_VALUED: &[&str] =
    &["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"];
const PUSH_VALUED: &[&str] = &["-o", "--push-option", "--repo", "--receive-pack", "--exec"];
const MAX_REMOTE_CHARS: usize = 2048;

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
    let [name, args @ ..] = subcommand(call.args) else { return Vec::new() };
    let mut findings = Vec::new();
    if name.text == "push" {
        findings.push(push(args, &places(call)));
    } else if discards(&name.text, args, call)
        && !places(call).all().all(|it| call.is_throwaway(it))
    {
        findings.push(DISCARD.finding());
    }
    // A repository elsewhere, such as a clone under /tmp, is not guarded.
    let may_be_guarded = |place: Option<&std::path::Path>| {
        place.is_none_or(|path| {
            path.starts_with(call.context.workspace)
                || !path.starts_with("/tmp") && !path.starts_with(FRESH)
        })
    };
    if call.context.guarded_repository
        && name.text == "config"
        && sets_risky_value(args)
        && places(call).all().any(may_be_guarded)
    {
        findings.push(Finding { writes_git_config: true, ..GIT_CONFIG.finding() });
    }
    findings
}

/// Where git runs, after its global options.
pub(super) fn places(call: &Call<'_>) -> Places {
    let options = &call.args[..call.args.len() - subcommand(call.args).len()];
    if options.iter().any(|option| option.text.starts_with("--git-dir")) {
        return Places::at(None);
    }
    let directories = options.windows(2).filter(|pair| pair[0].text == "-C");
    directories.fold(call.scope.places.clone(), |places, pair| places.entered(&pair[1]))
}

fn push(args: &[Arg], places: &Places) -> Finding {
    let operands = operands(args, PUSH_VALUED);
    let forcing = ["force-with-lease", "mirror", "prune", "delete"];
    let is_forced = has_short(args, 'f')
        || has_short(args, 'd')
        || forcing.iter().any(|name| has_long(args, name))
        || operands.iter().any(|refspec| refspec.text.starts_with(['+', ':']));
    let remote = operands.first().copied().cloned().or_else(|| option_value(args, &["--repo"]));
    let remote = remote.map(|remote| remote.text.chars().take(MAX_REMOTE_CHARS).collect());
    let push = Some(Push { directory: places.intended().map(Into::into), remote });
    if is_dry_run(args) {
        let finding = PUSH.because("only shows what a push would send");
        return Finding { decision: Decision::Allow, push, ..finding };
    }
    let rule = if is_forced { FORCE_PUSH } else { PUSH };
    Finding { rememberable: !is_forced, push, ..rule.finding() }
}

/// Stricter than `has_option`, because a mistake here lets a real push through.
fn is_dry_run(args: &[Arg]) -> bool {
    let mut words = args.iter().map(|arg| &*arg.text).take_while(|word| *word != "--");
    let mut is_dry = false;
    while let Some(word) = words.next() {
        let letters = word.strip_prefix('-').unwrap_or_default();
        if word == "--dry-run"
            || (letters.contains('n') && letters.chars().all(|c| "nfudvq46".contains(c)))
        {
            is_dry = true;
        } else if word.starts_with("--no-dr") {
            is_dry = false;
        } else if !letters.is_empty() && takes_next(word, PUSH_VALUED) {
            words.next();
        }
    }
    is_dry
}

/// The URLs that the job's earlier commands gave to remotes, which the repository's config does not hold yet.
#[derive(Default)]
pub(crate) struct Remotes(BTreeMap<(Option<PathBuf>, String), String>);

/// What a `git remote` command does to a remote's URL.
pub(crate) struct RemoteChange {
    directory: Option<PathBuf>,
    name: String,
    /// `None` if the remote is removed.
    url: Option<String>,
}

impl RemoteChange {
    pub fn of(call: &Call<'_>) -> Option<Self> {
        let (_, args) = subcommand(call.args).split_first().filter(|(c, _)| c.text == "remote")?;
        let [verb, name, rest @ ..] = &operands(args, &["-t", "-m"])[..] else { return None };
        let url = match (&*verb.text, rest) {
            ("add" | "set-url", [url, ..]) if !has_word(args, &["--add", "--delete"]) => {
                Some(url.text.chars().take(MAX_REMOTE_CHARS).collect())
            }
            ("remove" | "rm" | "rename", _) => None,
            _ => return None,
        };
        let directory = places(call).intended().map(Into::into);
        Some(Self { directory, name: name.text.clone(), url })
    }

    /// The memory that [`Remotes`] needs for the change.
    pub fn bytes(&self) -> usize {
        let directory = self.directory.as_ref().map_or(0, |path| path.as_os_str().len());
        self.url.as_ref().map_or(0, |url| directory + footprint(&self.name) + url.capacity())
    }
}

impl Remotes {
    pub fn apply(&mut self, RemoteChange { directory, name, url }: RemoteChange) {
        match url {
            Some(url) => self.0.insert((directory, name), url),
            None => self.0.remove(&(directory, name)),
        };
    }

    pub fn resolve(&self, push: &mut Push) {
        if let Some(name) = &push.remote
            && let Some(url) = self.0.get(&(push.directory.clone(), name.clone()))
        {
            push.remote = Some(url.clone());
        }
    }
}

fn verb(args: &[Arg]) -> &str {
    after_options(args, &[]).first().map_or("", |verb| &verb.text)
}

/// Without a look at the disk, `src` could be a file.
fn is_evident_directory(path: &str, call: &Call<'_>) -> bool {
    matches!(path.rsplit('/').next(), Some("" | "." | ".." | "*" | "**"))
        || call.context.workspace.starts_with(path)
        || call.scope.places.intended().is_some_and(|cwd| cwd.starts_with(path))
}

fn discards(name: &str, args: &[Arg], call: &Call<'_>) -> bool {
    let is_forced = has_option(args, 'f', "force");
    // Restoring one named file is no more than writing it.
    let whole_tree = || {
        operands(args, &["-s", "--source"])
            .iter()
            .any(|path| is_evident_directory(&path.text, call))
    };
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

/// The sandbox judges all other changes to a config by what they come to.
fn sets_risky_value(args: &[Arg]) -> bool {
    let file = option_value(args, &["-f", "--file"]);
    if has_word(
        args,
        &["--global", "--system", "--unset", "--unset-all", "--remove-section", "--rename-section"],
    ) || args.iter().any(|arg| arg.text.starts_with("--get"))
        || file.is_some_and(|file| !file.dynamic && !file.text.contains(".git/"))
    {
        return false;
    }
    let words = operands(args, &["-f", "--file", "--type", "--default", "--blob", "--comment"]);
    let words: Vec<_> = words.into_iter().map(|word| (word.text.as_str(), word.dynamic)).collect();
    match words[..] {
        [("get" | "list" | "unset" | "remove-section" | "rename-section", _), ..] => false,
        [("edit", _), ..] => true,
        [("set", _), (key, is_unknown), (value, _), ..] | [(key, is_unknown), (value, _), ..] => {
            is_unknown || is_risky(key, value)
        }
        _ => has_word(args, &["--edit", "-e"]),
    }
}

pub(crate) fn stays_in_fresh_directory(push: &Push) -> bool {
    let remote = push.remote.as_deref().map(|url| url.strip_prefix("file://").unwrap_or(url));
    let path = remote
        .filter(|path| path.starts_with(['/', '.']))
        .and_then(|it| resolve(push.directory.as_deref(), it.as_ref()));
    path.is_some_and(|path| path.starts_with(FRESH))
}
