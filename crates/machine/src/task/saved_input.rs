//! The file that keeps what the journal does not of a queued job: its `env` and `stdin`, and a very large request.
//!
//! Deleted rows linger in SQLite's pages and log, so a password there could not be erased for certain.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use runward_journal::{JobId, Plan, Request};
use runward_protocol::Work;
use serde::{Deserialize, Serialize};

use crate::session::Session;
use crate::stages::{PrivateInput, Requested};

#[derive(Default, Serialize, Deserialize)]
struct SavedInput {
    #[serde(flatten)]
    private: Arc<PrivateInput>,
    #[serde(default)]
    work: Option<Work>,
}

pub fn is_needed(request: &Request, abridged: bool) -> bool {
    abridged || request.has_stdin_text || !request.env_names.is_empty()
}

/// It blocks, as the other two do.
pub fn save(
    session: &Session,
    job: &JobId,
    requested: &Requested,
    abridged: bool,
) -> io::Result<()> {
    let work = abridged.then(|| requested.request.work.clone());
    let json = serde_json::to_vec(&SavedInput { private: Arc::clone(&requested.private), work })?;
    runward_os::create_private_dir(&session.context.state.session(&session.id))?;
    runward_os::private_file()
        .write(true)
        .create_new(true)
        .open(path(session, job))?
        .write_all(&json)
}

/// The whole request of a job from before this task. `None` if part of it was not kept.
pub fn load(session: &Session, job: &JobId, plan: &Plan) -> Option<Requested> {
    let SavedInput { private, work } = match is_needed(&plan.request, plan.abridged) {
        _ if plan.masked => return None,
        true => serde_json::from_slice(&std::fs::read(path(session, job)).ok()?).ok()?,
        false => SavedInput::default(),
    };
    let mut request = Arc::clone(&plan.request);
    if plan.abridged {
        Arc::make_mut(&mut request).work = work?;
    }
    Some(Requested {
        request,
        private,
        by_owner: plan.ruling.approved_by.as_deref() == Some("owner"),
    })
}

pub fn erase(session: &Session, job: &JobId) {
    let _ = std::fs::remove_file(path(session, job));
}

fn path(session: &Session, job: &JobId) -> PathBuf {
    session.context.state.session(&session.id).join(format!("{job}.input"))
}
