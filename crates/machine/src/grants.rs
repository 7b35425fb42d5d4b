//! What the owner can open: paths outside a workspace, and a host to every session.

use std::path::{Component, Path, PathBuf};

use runward_protocol::person::brief;
use runward_protocol::{Error, ErrorKind, Result};
use runward_proxy::HostRule;
use runward_sandbox::{Access, Grant, KEY_DIRECTORIES, Profile, Reach};

use crate::context::Context;
use crate::directories::{attach_refusal, resolve_existing_part};
use crate::session::Session;

/// Whether a command's failure at `path` may become a question. It looks at no file.
pub fn is_offered(profile: &Profile, path: &Path) -> bool {
    let holds_keys = path.iter().any(|name| KEY_DIRECTORIES.iter().any(|known| name == *known));
    let overlaps = |hidden: &Path| path.starts_with(hidden) || hidden.starts_with(path);
    !holds_keys
        && path != Path::new("/tmp")
        && !profile.home_inside().starts_with(path)
        && !profile.view.hidden.iter().any(|it| overlaps(it))
}

/// What opening `path` would come to. It blocks.
pub fn grantable(session: &Session, path: &Path, access: Access) -> Result<Grant> {
    let (context, profile, real) =
        (&session.context, session.profile(), resolve_existing_part(path));
    let is_in = |outer: &str| real.starts_with(outer);
    let problem = if !path.is_absolute()
        || real.components().any(|it| it == Component::ParentDir)
        || real.to_str().is_none()
    {
        "is not an absolute path".into()
    } else if !context.roots.allow(&real) {
        "is not under one of the runner's `--root`s".into()
    } else if real.starts_with(&session.workspace) {
        "is in the workspace, where a guarded file is opened by the answer to its question".into()
    } else if let Some(reason) = attach_refusal(&real, context.state.root(), &context.config_path) {
        return Err(invalid(access, format!("{reason}, so it is never opened")));
    } else if profile.view.hidden.iter().any(|hidden| real.starts_with(hidden)) {
        "is kept from every command".into()
    } else if ["/proc", "/sys", "/dev"].into_iter().any(is_in) || real == Path::new("/tmp") {
        "is a place of which each sandbox has its own".to_owned()
    } else {
        return Ok(Grant { path: real, access });
    };
    Err(invalid(access, format!("{} {problem}", brief(&path.to_string_lossy()))))
}

/// What to offer for a write that failed at `path`. A directory that is yet to be made ends in a slash. It blocks.
pub fn offer_for_writing(session: &Session, path: &Path, is_directory: Option<bool>) -> PathBuf {
    let (profile, opened) = (session.profile(), session.opened_paths());
    let real = resolve_existing_part(path);
    // Tools save a file by renaming another over it, which takes the directory.
    let is_plain_write = real.is_file() && is_directory == Some(false);
    let directory = real.ancestors().find(|it| it.is_dir()).filter(|_| !is_plain_write);
    if let Some(directory) = directory.filter(|it| profile.reach(&opened, it) == Reach::Read) {
        return directory.to_owned();
    }
    // A place such as `~/.local/share` is missing only by chance, and holds much else.
    let is_own = |it: &&Path| !it.strip_prefix(profile.home_inside()).is_ok_and(is_dotted);
    match real.ancestors().take_while(|it| !it.exists()).filter(is_own).last() {
        Some(outermost) if outermost != real => outermost.join(""),
        _ if !real.exists() && is_directory.unwrap_or(looks_like_directory(&real)) => real.join(""),
        _ => real,
    }
}

fn is_dotted(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b".")
}

fn looks_like_directory(path: &Path) -> bool {
    path.extension().is_none_or(|it| it == "git" || it == "d")
}

/// As [`grantable`], and makes sure that the path exists, since a sandbox can only show what does.
pub fn open_path(
    session: &Session,
    path: &Path,
    access: Access,
    is_directory: Option<bool>,
) -> Result<Grant> {
    let mut grant = grantable(session, path, access)?;
    grant.path = grant.path.components().collect();
    let made = match grant.path.parent() {
        _ if access == Access::Read || grant.path.exists() => grant.path.metadata().map(drop),
        Some(parent) if !is_directory.unwrap_or(looks_like_directory(&grant.path)) => {
            std::fs::create_dir_all(parent)
                .and_then(|()| std::fs::File::create_new(&grant.path).map(drop))
        }
        _ => std::fs::create_dir_all(&grant.path),
    };
    made.map_err(|error| invalid(access, format!("{}: {error}", grant.path.display())))
        .map(|()| grant)
}

fn invalid(access: Access, problem: String) -> Error {
    Error::invalid(if access == Access::Read { "read" } else { "write" }, problem)
}

/// Opens a host to every session or closes it, here and in the configuration file. It blocks.
pub fn set_always_allowed(context: &Context, rule: &HostRule, is_allowed: bool) -> Result<()> {
    // Not the lock on the list, which the runtime takes too.
    static EDITING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let (_editing, path) = (EDITING.lock(), &context.config_path);
    if context.allowed_hosts.lock().contains(rule) != is_allowed {
        runward_config::set_host_allowed(path, rule, is_allowed).map_err(|error| {
            let message = format!("cannot change {}: {error}", path.display());
            Error::new(
                ErrorKind::StorageUnavailable,
                message,
                "Change `allow_hosts` there yourself.",
            )
        })?;
        let mut hosts = context.allowed_hosts.lock();
        hosts.retain(|known| known != rule);
        hosts.extend(is_allowed.then(|| rule.clone()));
    }
    Ok(())
}
