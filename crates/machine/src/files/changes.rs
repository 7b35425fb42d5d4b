//! `list_changes` and `undo`.

use std::sync::Arc;

use runward_changes::Selection;
use runward_journal::SessionId;
use runward_protocol::{Action, ListChanges, Observation, Result, Span, Undo};

use super::actions::{change, read};
use super::write::{Operation, Prepared, find_action};
use crate::error::{no_such_record, unavailable};
use crate::session::Session;

/// With no action named, it covers session `of`, which is this one or another of its workspace. `preview` is
/// the `include_shared` of the undo that the list is a preview of, if it is one.
pub async fn list_changes(
    session: &Arc<Session>,
    of: &SessionId,
    request: ListChanges,
    preview: Option<bool>,
) -> Result<Observation> {
    let named = select(session, request.span()?, request.all_sessions).await?;
    let selection = named.unwrap_or_else(|| match request.all_sessions {
        true => Selection::Since { first: None, from_ms: 0, session: None },
        // Session `default` has had other lives under the same id.
        false => {
            let from_ms = if *of == session.id { session.record().created_ms } else { 0 };
            Selection::Since { first: None, from_ms, session: Some(of.to_string()) }
        }
    });
    let tracker = Arc::clone(&session.tracker);
    read(session, move |workspace| {
        tracker.list(&workspace, &selection, &request, preview).map(Observation::from)
    })
    .await
}

pub async fn undo(session: &Arc<Session>, request: Undo) -> Result<Observation> {
    // A failure here comes after the key, so that a resend gets its first answer even once the record has expired.
    let selection = select(session, request.span()?, request.all_sessions).await;
    let tracker = Arc::clone(&session.tracker);
    change(session, Action::Undo(request.clone()), move |workspace, _| {
        let (undo, undone) = tracker.prepare_undo(&workspace, selection?, &request)?;
        Ok(Prepared::new(Operation::Undo(undo), Some(undone.into())))
    })
    .await
}

async fn select(
    session: &Session,
    span: Span<'_>,
    all_sessions: bool,
) -> Result<Option<Selection>> {
    if !session.tracks_changes {
        let suggestion = "Make a session with `track_changes`, or attach a workspace.";
        return Err(unavailable("this session does not track changes", suggestion));
    }
    let (Span::One(id) | Span::Since(id)) = span else { return Ok(None) };
    let found = find_action(session, id)
        .await?
        .filter(|action| all_sessions || *action.session == *session.id);
    let action = found.ok_or_else(|| no_such_record(id))?;
    Ok(Some(match span {
        Span::One(_) => Selection::One(action),
        _ => {
            let session = (!all_sessions).then_some(action.session);
            Selection::Since { first: Some(action.id), from_ms: action.created_ms, session }
        }
    }))
}
