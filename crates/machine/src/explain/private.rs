//! Finds the files that a job seems to have put in the owner's directories, and that are only in the session's own.

use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use runward_protocol::SandboxLevel;
use runward_sandbox::Reach;

use super::Evidence;

/// A file's time comes from a clock that lags.
const CLOCK_SLACK: Duration = Duration::from_millis(10);
const MAX_ENTRIES: usize = 256;

/// False after most jobs, at the cost of a few `stat` calls.
pub fn may_have_private_writes(evidence: &Evidence) -> bool {
    let mut all = stand_ins(evidence).map(Path::to_owned).chain(evidence.named_paths());
    evidence.profile.is_attached()
        && !evidence.is_embedded
        && all.any(|path| is_new(evidence, &path))
}

/// Each path as the job knew it. It blocks.
pub fn private_writes(evidence: &Evidence) -> Vec<PathBuf> {
    let profile = &evidence.profile;
    let entries = stand_ins(evidence).flat_map(|directory| {
        let entries = profile
            .private_path(directory)
            .into_iter()
            .flat_map(std::fs::read_dir)
            .flatten()
            .flatten();
        // The others are tools' caches and settings.
        let names = entries
            .take(MAX_ENTRIES)
            .map(|it| it.file_name())
            .filter(|it| !it.as_encoded_bytes().starts_with(b"."));
        names.map(|name| directory.join(name))
    });
    let is_beside_workspace = |path: &PathBuf| {
        path.parent() == profile.workspace.parent() && evidence.command.contains("../")
    };
    let named = evidence
        .named_paths()
        .into_iter()
        .filter(|path| path.starts_with(profile.home_inside()) || is_beside_workspace(path));
    let mut prepared = profile.prepared_paths();
    prepared.extend(evidence.opened.iter().map(|it| it.path.clone()));
    let mut found: Vec<PathBuf> = Vec::new();
    for path in named.chain(entries).filter(|path| is_new(evidence, path)) {
        if !prepared.iter().chain(&found).any(|other| other.starts_with(&path)) {
            found.push(path);
        }
    }
    found
}

pub fn note_on_global_git_config(evidence: &Evidence) -> Option<String> {
    let home = evidence.profile.home_inside();
    let has_written = evidence.command.contains("--global")
        && evidence.profile.is_attached()
        && [".gitconfig", ".config/git/config"].iter().any(|it| is_new(evidence, &home.join(it)));
    has_written.then(|| "`git config --global` holds for this session alone. The owner's settings are unchanged.".into())
}

/// The owner's directories for which the session has one of its own.
fn stand_ins(Evidence { profile, .. }: &Evidence) -> impl Iterator<Item = &Path> {
    let above =
        profile.workspace.ancestors().skip(1).filter(|_| profile.level == SandboxLevel::Full);
    let above = above.take_while(|it| *it != profile.home_inside() && *it != Path::new("/tmp"));
    above.chain([profile.home_inside()]).filter(|_| profile.is_confined())
}

fn is_new(Evidence { profile, opened, started_ms, .. }: &Evidence, path: &Path) -> bool {
    let started = UNIX_EPOCH + Duration::from_millis(*started_ms) - CLOCK_SLACK;
    let found = profile.private_path(path).and_then(|real| real.symlink_metadata().ok());
    found.is_some_and(|it| !it.is_symlink() && it.modified().is_ok_and(|time| time >= started))
        && matches!(profile.reach(opened, path), Reach::Private | Reach::Nothing)
}
