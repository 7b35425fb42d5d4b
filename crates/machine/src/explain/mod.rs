//! Works out what the sandbox had to do with a job's result.
//!
//! The kernel does not tell us what it refuses, so this reads the job's own error messages. Each path in one is judged
//! by its text and the sandbox's rules. No file of the owner's is looked at, so no note can show whether one exists.

mod limits;
mod mentions;
mod paths;
mod private;
mod terminal;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use runward_sandbox::{Grant, Profile};

pub use self::limits::notes_on_limits;
pub use self::mentions::has_failure;
pub use self::paths::{Blocked, Cause, blocked_paths};
pub use self::private::{may_have_private_writes, note_on_global_git_config, private_writes};
pub use self::terminal::note_on_terminal;

/// What is known of a job that is over.
pub struct Evidence {
    pub profile: Arc<Profile>,
    pub opened: Vec<Grant>,
    /// The start of its text.
    pub command: String,
    pub cwd: PathBuf,
    /// It ran in the embedded runtime, where the workspace is `/`.
    pub is_embedded: bool,
    pub started_ms: u64,
    /// The end of what it printed that can be an error message.
    pub errors: String,
}

impl Evidence {
    fn words(&self) -> impl Iterator<Item = &str> {
        self.command
            .split(|it: char| it.is_whitespace() || "\"'`=<>;|&(),".contains(it))
            .filter(|it| !it.is_empty())
    }

    /// The directories that the command can be seen to work in, the last first.
    fn directories(&self) -> Vec<PathBuf> {
        let mut entered = vec![self.cwd.clone()];
        for (_, target) in
            self.words().zip(self.words().skip(1)).filter(|(word, _)| *word == "cd").take(8)
        {
            entered.insert(0, self.resolve(&entered[0], target));
        }
        entered
    }

    /// The paths in the command that may lead out of the workspace.
    fn named_paths(&self) -> Vec<PathBuf> {
        let may_lead_out = |word: &&str| {
            ["/", "../", "~/", "$HOME/", "${HOME}/"].iter().any(|it| word.starts_with(it))
        };
        let last = self.directories().swap_remove(0);
        let has_left = !last.starts_with(&self.profile.workspace);
        let words = self.words().filter(|word| has_left || may_lead_out(word)).take(64);
        words.map(|word| self.resolve(&last, word)).collect()
    }

    /// The path as the owner would write it, without dots.
    fn resolve(&self, directory: &Path, text: &str) -> PathBuf {
        let in_home =
            ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| text.strip_prefix(start));
        let joined = match (in_home, text.strip_prefix('/')) {
            (_, Some(rest)) if self.is_embedded => self.profile.workspace.join(rest),
            (Some(rest), _) => self.profile.home_inside().join(rest),
            _ => directory.join(text),
        };
        let mut path = PathBuf::new();
        for part in joined.components() {
            if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
        }
        path.strip_prefix(self.profile.private_home())
            .map_or_else(|_| path.clone(), |rest| self.profile.home_inside().join(rest))
    }
}
