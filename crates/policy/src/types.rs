//! What the policy is asked, and what it answers.

use std::path::{Path, PathBuf};

use runward_guard::{CheckoutBase, Unlocked};
use runward_protocol::Decision;

/// What a job would run.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    Shell(&'a str),
    /// A shell script, with its `$1`, `$2`…
    Script {
        text: &'a str,
        args: &'a [String],
    },
    /// A program and its arguments, with no shell involved.
    Argv(&'a [String]),
    PowerShell(&'a str),
    /// A notebook cell: `!cmd`, `%%bash`, and what can be seen of `os.system` and `subprocess`.
    Python(&'a str),
    /// JavaScript or WebAssembly. Judged as the command named `language`.
    Code {
        language: &'a str,
    },
}

/// Where the job would run.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub workspace: &'a Path,
    /// Absolute, or relative to the workspace. `None`: unknown.
    pub cwd: Option<&'a Path>,
    pub attached: bool,
    /// The sandbox lets the job change no file that outlasts its session.
    pub sealed: bool,
    /// `/tmp` and `~` are the session's own.
    pub private_tmp: bool,
    /// The workspace's repositories are guarded, so a setting that names a program asks.
    pub guarded_repository: bool,
    /// The job's input, which a shell or a database client would run.
    pub stdin: Option<&'a str>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// The strictest decision among the findings.
    pub decision: Decision,
    /// What asks or is denied, and the pushes and config writes that are allowed.
    /// Bounded, but every rule that fired is here.
    pub findings: Vec<Finding>,
    /// The guarded files that its commands are known to write. Under a lock they would fail halfway.
    pub unlocks: Unlocked,
    /// The first few.
    pub checkouts: Vec<Checkout>,
}

/// A commit that git would bring into the work tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkout {
    /// As in [`Finding`].
    pub command: String,
    pub directory: PathBuf,
    pub revision: String,
    pub base: CheckoutBase,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The command as shown to the owner: one bounded line.
    pub command: String,
    pub decision: Decision,
    /// A stable name, such as `git-push`, or `config:2` for the second configured rule.
    pub rule: String,
    pub reason: String,
    /// An approval for the session may cover later commands under this rule.
    pub rememberable: bool,
    pub writes_git_config: bool,
    pub push: Option<Push>,
}

/// Where a `git push` goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Push {
    /// Where git runs, after `cd` and `-C`. `None`: unknown.
    pub directory: Option<PathBuf>,
    /// The name or URL given, as written if known only at run time. `None`: the default.
    /// For a name that the job itself adds or repoints, the URL. It may hold a password.
    pub remote: Option<String>,
}

/// A rule, for people to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleText {
    pub name: String,
    pub commands: String,
    pub decision: Decision,
    pub reason: String,
    pub configured: bool,
}
