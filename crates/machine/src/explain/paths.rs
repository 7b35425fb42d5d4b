//! Says which of the paths in a job's error messages the sandbox kept it from.

use std::path::{Path, PathBuf};

use runward_protocol::SandboxLevel;
use runward_sandbox::{Access, Reach};

use super::Evidence;
use super::mentions::{Failure, Mention, mentions};
use crate::grants::is_offered;
use crate::session::Session;

const MAX_BLOCKED: usize = 16;
const MAX_MENTIONS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The owner could open it so.
    Closed(Access),
    /// It is the system's, or holds keys.
    NeverOpened,
    Guarded,
    /// By `sandbox.hide`.
    Hidden,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Blocked {
    pub path: PathBuf,
    pub cause: Cause,
    /// What the command was making, if its message says.
    pub is_directory: Option<bool>,
}

impl Blocked {
    pub fn new(path: PathBuf, cause: Cause) -> Self {
        Self { path, cause, is_directory: None }
    }
}

/// It blocks.
pub fn blocked_paths(session: &Session, evidence: &Evidence) -> Vec<Blocked> {
    let (directories, named, mut found) =
        (evidence.directories(), evidence.named_paths(), Vec::<Blocked>::new());
    for mention in mentions(&evidence.errors).take(MAX_MENTIONS) {
        let blocked = mention.names.iter().find_map(|name| {
            let mut inside = directories.iter().map(|directory| evidence.resolve(directory, name));
            let outside = || outside_workspace(evidence, &mention, name, &directories[0], &named);
            inside.find_map(|path| in_workspace(session, mention.failure, path)).or_else(outside)
        });
        if let Some(new) = blocked
            .filter(|new| found.len() < MAX_BLOCKED && found.iter().all(|it| it.path != new.path))
        {
            found.push(new);
        }
    }
    found
}

fn in_workspace(session: &Session, failure: Failure, path: PathBuf) -> Option<Blocked> {
    let inside = path.strip_prefix(&session.workspace).ok();
    let profile = session.profile();
    let cause = match inside {
        _ if failure == Failure::Missing => return None,
        Some(inside) if session.context.config.sandbox.hide.covers(inside, true) => Cause::Hidden,
        _ if !session.is_guarded()
            || failure == Failure::Denied && profile.level != SandboxLevel::Seatbelt =>
        {
            return None;
        }
        Some(inside)
            if session.guards(inside)
                || inside
                    .to_str()
                    .is_some_and(|it| runward_guard::leads_to_settings(it.as_ref())) =>
        {
            Cause::Guarded
        }
        None if path.starts_with(profile.outside_git_dir()?) && session.guards(&path) => {
            Cause::Guarded
        }
        _ => return None,
    };
    Some(Blocked::new(path, cause))
}

fn outside_workspace(
    evidence: &Evidence,
    mention: &Mention<'_>,
    name: &str,
    directory: &Path,
    named: &[PathBuf],
) -> Option<Blocked> {
    let Evidence { profile, opened, command, .. } = evidence;
    let is_path = name.contains('/') && !name.starts_with("//")
        || !directory.starts_with(&profile.workspace)
            && (name.contains('.') || evidence.words().any(|word| word == name));
    if evidence.is_embedded || !profile.is_confined() || !is_path {
        return None;
    }
    let path = evidence.resolve(directory, name);
    // `mkdir -p` names only the first directory that it could not make.
    let (is_named, path) = named
        .iter()
        .find(|it| **it == path || mention.speaks_of_writing && it.starts_with(&path))
        .map_or((false, path), |it| (true, it.clone()));
    let mut targets = command.split('>').skip(1).filter_map(|rest| rest.split_whitespace().next());
    let is_redirected =
        targets.any(|it| evidence.resolve(directory, &it.replace(['"', '\'', ';'], "")) == path);
    let wanted =
        if mention.speaks_of_writing || is_redirected { Access::Write } else { Access::Read };
    let in_home = path.strip_prefix(profile.home_inside()).ok();
    // Tools look for many a file of their own in the home directory and under /tmp.
    let is_a_tools = match (in_home, path.strip_prefix("/tmp")) {
        (Some(rest), _) => rest.to_string_lossy().starts_with('.'),
        // This is `TMPDIR` at level `landlock`.
        (_, Ok(rest)) if rest.to_string_lossy().starts_with("runward-") => return None,
        (_, Ok(_)) => path.iter().nth(2) != profile.workspace.iter().nth(2),
        _ => false,
    };
    let is_full = profile.level == SandboxLevel::Full;
    let access = match (profile.reach(opened, &path), mention.failure) {
        (Reach::Write, _)
        | (_, Failure::Busy)
        | (Reach::Read | Reach::System, Failure::Missing) => return None,
        (Reach::Read | Reach::System, Failure::Denied) if is_full => return None,
        (Reach::System, _) => return Some(Blocked::new(path, Cause::NeverOpened)),
        (Reach::Read, _) | (Reach::Nothing, Failure::ReadOnly) => Access::Write,
        (_, Failure::Missing) if is_a_tools && !is_named => return None,
        (Reach::Private, Failure::Missing) => wanted,
        (Reach::Private, _) => return None,
        (Reach::Nothing, _) => wanted,
    };
    let cause = if is_offered(profile, &path) { Cause::Closed(access) } else { Cause::NeverOpened };
    let is_directory = if is_redirected { Some(false) } else { mention.makes_directory };
    Some(Blocked { path, cause, is_directory })
}
