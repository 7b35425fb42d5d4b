//! Opens a session's workspace, so that a file action sees what the session's commands see.

use std::sync::Arc;

use runward_os::create_private_dir;
use runward_protocol::{Error, ErrorKind, Result, SandboxLevel};
use runward_workspace::{Root, Workspace};

use crate::error::no_such_session;
use crate::session::Session;

/// Opens the workspace for `work`, with a command's rights. It blocks.
pub fn with_workspace<T>(
    session: &Session,
    work: impl FnOnce(Workspace) -> Result<T>,
) -> Result<T> {
    let workspace = open_workspace(session)?;
    let _bound = is_bound_by_modes(session).then(runward_os::BoundByModes::new);
    work(workspace)
}

/// At `landlock`, file modes bind even root's commands.
pub fn is_bound_by_modes(session: &Session) -> bool {
    session.profile().level == SandboxLevel::Landlock
}

/// It blocks.
pub fn open_workspace(session: &Session) -> Result<Workspace> {
    let profile = session.profile();
    if session.state.lock().has_ended {
        return Err(no_such_session(&session.id));
    } else if !profile.is_attached() {
        create_private_dir(&profile.workspace_dir()).map_err(Error::storage)?;
    }
    let overlays = session.overlays()?;
    let dir = overlays.open(&profile.workspace_dir()).map_err(|error| {
        let message =
            format!("the workspace {} cannot be opened: {error}", session.workspace.display());
        Error::new(ErrorKind::NotFound, message, "Make a new session.")
    })?;
    let root = Root::at(dir, &session.workspace).protecting(profile.protected_paths());
    let root = root.hiding(Arc::clone(&session.context.config.sandbox.hide));
    // A write is checked once it is prepared, so that its question can show the change.
    let root = if session.is_guarded() { root.guarding(vec!["".into()]) } else { root };
    #[cfg(unix)]
    let root = match session.native && profile.level != SandboxLevel::Unavailable {
        true => {
            let view =
                runward_sandbox::FileView::new(profile, session.opened_paths(), overlays.clone());
            root.reaching(Arc::new(view), overlays)
        }
        false => root,
    };
    Ok(Workspace::new(root, (*session.secrets()).clone())
        .decoding(session.context.config.output_encoding))
}
