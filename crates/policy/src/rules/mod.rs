//! The default rules.

pub(crate) mod database;
pub(crate) mod git;
pub(crate) mod guarded;
pub(crate) mod removal;

use std::path::Path;

use runward_protocol::Decision;

use crate::places::{FRESH, resolve};
use crate::scope::Scope;
use crate::types::{Context, Finding, RuleText};
use crate::words::{Arg, Values, has_short, has_word, operands, starts_with_words};

/// A rule of ours. All of them ask.
pub(crate) struct Builtin {
    name: &'static str,
    commands: &'static str,
    reason: &'static str,
}

const REMOVAL: Builtin = Builtin {
    name: "recursive-removal",
    commands: "rm -r, find -delete, rimraf, Remove-Item -Recurse; not of build folders, in a scratch workspace, under /tmp or of what mktemp made",
    reason: "removes a tree of files that may not be recoverable",
};
const DISCARD: Builtin = Builtin {
    name: "git-discard",
    commands: "git reset --hard, clean -f, checkout -f, checkout or restore of . or DIR/, switch -f, stash drop, stash clear, worktree remove -f",
    reason: "discards work that is not committed",
};
const PUSH: Builtin =
    Builtin { name: "git-push", commands: "git push", reason: "sends commits to a remote" };
const FORCE_PUSH: Builtin = Builtin {
    name: "git-force-push",
    commands: "git push --force, --delete, --mirror, --prune, +REF, :REF",
    reason: "can overwrite or delete history on a remote",
};
const GIT_CONFIG: Builtin = Builtin {
    name: "git-config",
    commands: "git config of a key that can name a program, such as core.hooksPath, in an attached workspace",
    reason: "writes the repository's config, which can name programs for git to run outside the sandbox",
};
const PUBLISH: Builtin = Builtin {
    name: "publish",
    commands: "npm publish, cargo publish, twine upload, gem push, mvn deploy, docker push and the like",
    reason: "publishes or withdraws a package",
};
const DISK: Builtin = Builtin {
    name: "format-disk",
    commands: "mkfs, mkswap, wipefs, fdisk, parted, dd of=/dev/… and the like",
    reason: "erases a disk or file system",
};
const DROP: Builtin = Builtin {
    name: "drop-database",
    commands: "DROP DATABASE, SCHEMA or TABLE through psql, mysql, sqlite3 and the like; dropdb",
    reason: "drops a database, schema or table",
};
pub(crate) const UNLISTED: Builtin = Builtin {
    name: "strict-unlisted",
    commands: "any other command",
    reason: "strict mode: no rule allows this command",
};
pub(crate) const UNKNOWN_NAME: Builtin = Builtin {
    name: "strict-unknown-command",
    commands: "a command whose name is known only at run time",
    reason: "strict mode: the command's name is known only at run time",
};
pub(crate) const REDIRECTION: Builtin = Builtin {
    name: "strict-redirection",
    commands: "a redirection that writes a file, such as >FILE",
    reason: "strict mode: no rule allows writing this file",
};
pub(crate) const UNPARSED: Builtin = Builtin {
    name: "strict-unparsed",
    commands: "text that cannot be parsed",
    reason: "strict mode: the text could not be parsed",
};

pub(crate) const DEFAULTS: &[Builtin] =
    &[REMOVAL, DISCARD, PUSH, FORCE_PUSH, GIT_CONFIG, PUBLISH, DISK, DROP];
pub(crate) const STRICT: &[Builtin] = &[UNPARSED, UNKNOWN_NAME, REDIRECTION, UNLISTED];

impl Builtin {
    pub fn finding(&self) -> Finding {
        self.because(self.reason)
    }

    fn because(&self, reason: &str) -> Finding {
        Finding {
            command: String::new(),
            decision: Decision::Ask,
            rule: self.name.into(),
            reason: reason.into(),
            rememberable: false,
            writes_git_config: false,
            push: None,
        }
    }

    pub fn text(&self) -> RuleText {
        RuleText {
            name: self.name.into(),
            commands: self.commands.into(),
            decision: Decision::Ask,
            reason: self.reason.into(),
            configured: false,
        }
    }
}

/// One simple command, and where it runs.
pub(crate) struct Call<'a> {
    pub program: &'a str,
    pub args: &'a [Arg],
    pub scope: &'a Scope,
    pub context: &'a Context<'a>,
}

impl Call<'_> {
    /// Whether nothing of anybody's can be at this place, which is `None` if unknown.
    fn is_throwaway(&self, place: Option<&Path>) -> bool {
        let Context { sealed, attached, workspace, .. } = *self.context;
        sealed
            || place.is_some_and(|path| {
                path.starts_with(FRESH) || !attached && path.starts_with(workspace)
            })
    }

    /// Whether the command's first operand is a file at such a place.
    fn works_on_throwaway_file(&self) -> bool {
        let file = operands(self.args, &[]).into_iter().next().filter(|file| !file.dynamic);
        let mut places = self.scope.places.all();
        places.all(|cwd| {
            self.is_throwaway(file.and_then(|file| resolve(cwd, file.text.as_ref())).as_deref())
        })
    }
}

/// Whether a default rule could fire for `program`.
pub(crate) fn knows(program: &str) -> bool {
    program == "git"
        || removal::removes(program)
        || !publishing(program).is_empty()
        || is_disk_tool(program)
        || database::is_client(program)
}

/// With `skimming`, the command may have more operands than were seen.
pub(crate) fn check(call: &Call<'_>, skimming: bool) -> Vec<Finding> {
    let asks_for_help = matches!(call.args, [only] | [_, only] if only.text == "--help");
    if !knows(call.program) || asks_for_help {
        return Vec::new();
    }
    if call.program == "git" {
        return git::check(call);
    }
    let finding = removal::check(call, skimming)
        .or_else(|| publishes(call).then(|| PUBLISH.finding()))
        .or_else(|| (erases_disk(call) && !call.works_on_throwaway_file()).then(|| DISK.finding()))
        .or_else(|| {
            let has_no_server = matches!(call.program, "sqlite3" | "sqlite" | "duckdb");
            (database::check(call) && !(has_no_server && call.works_on_throwaway_file()))
                .then(|| DROP.finding())
        });
    Vec::from_iter(finding)
}

/// The subcommands by which `program` publishes.
fn publishing(program: &str) -> &'static [&'static [&'static str]] {
    match program {
        "npm" | "pnpm" | "bun" => &[&["publish"], &["unpublish"]],
        "yarn" => &[&["publish"], &["npm", "publish"]],
        "cargo" => &[&["publish"], &["yank"]],
        "poetry" | "uv" | "flit" | "hatch" | "pdm" | "maturin" | "lerna" | "deno" | "jsr"
        | "vsce" | "changeset" => &[&["publish"]],
        "twine" => &[&["upload"]],
        "gem" => &[&["push"], &["yank"]],
        "nuget" | "helm" => &[&["push"]],
        "dotnet" => &[&["nuget", "push"]],
        "docker" | "podman" => &[&["push"], &["image", "push"]],
        "dart" | "flutter" => &[&["pub", "publish"]],
        "mix" => &[&["hex.publish"]],
        "mvn" | "mvnw" => &[&["deploy"]],
        "gradle" | "gradlew" => &[&["publish"]],
        _ => &[],
    }
}

fn publishes(call: &Call<'_>) -> bool {
    // Maven and Gradle take a list of goals.
    let takes_goals = matches!(call.program, "mvn" | "mvnw" | "gradle" | "gradlew");
    publishing(call.program).iter().any(|words| {
        starts_with_words(call.args, words, Values::Skip)
            || takes_goals && has_word(call.args, words)
    }) && !has_word(call.args, &["--dry-run", "--dry-run=true"])
}

fn is_disk_tool(program: &str) -> bool {
    #[rustfmt::skip]
    const TOOLS: &[&str] = &[
        "mkfs", "mke2fs", "mkdosfs", "mkntfs", "mkswap", "newfs", "wipefs", "blkdiscard", "fdisk",
        "sfdisk", "cfdisk", "gdisk", "sgdisk", "parted", "dd", "shred", "diskutil", "format-volume",
        "clear-disk", "format", "diskpart",
    ];
    TOOLS.contains(&program) || program.starts_with("mkfs.") || program.starts_with("newfs_")
}

fn erases_disk(call: &Call<'_>) -> bool {
    let is_device = |path: &str| {
        let harmless = ["null", "zero", "std", "fd/", "tty", "shm/", "full"];
        path.strip_prefix("/dev/").is_some_and(|name| !harmless.iter().any(|h| name.starts_with(h)))
    };
    let mut words = call.args.iter().map(|arg| &*arg.text);
    match call.program {
        "dd" => words.filter_map(|word| word.strip_prefix("of=")).any(is_device),
        "shred" => words.any(is_device),
        "diskutil" => words.next().is_some_and(|verb| {
            let verb = verb.to_ascii_lowercase();
            ["erase", "partition", "zero", "reformat"].iter().any(|start| verb.contains(start))
        }),
        "wipefs" => {
            has_short(call.args, 'a') || words.any(|w| matches!(w, "--all" | "-o" | "--offset"))
        }
        "fdisk" | "sfdisk" | "gdisk" | "sgdisk" | "parted" => {
            let last = call.args.last().map(|arg| &*arg.text);
            !has_word(call.args, &["-l", "--list"]) && !matches!(last, Some("print" | "-p"))
        }
        "format-volume" | "clear-disk" | "diskpart" => true,
        "format" => words.any(|word| word.trim_end_matches('\\').ends_with(':')),
        program => is_disk_tool(program) && !operands(call.args, &[]).is_empty(),
    }
}
