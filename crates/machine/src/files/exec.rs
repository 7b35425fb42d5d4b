//! The files that an `exec` job brings with it.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use runward_journal::{Request, Transaction, hex_digest};
use runward_protocol::limits::MAX_BODY_BYTES;
use runward_protocol::person::brief;
use runward_protocol::{Error, ErrorKind, Result, Work};
use runward_workspace::{Workspace, Write};
use serde_json::Map;

use super::workspace::open_workspace;
use super::write::{Prepared, write_files};
use crate::session::Session;

pub fn has_exec_files(work: &Work) -> bool {
    matches!(work, Work::Exec(exec) if exec.files_to_write().next().is_some())
}

/// Checks every file and writes none.
pub async fn check_exec_files(session: &Arc<Session>, request: &Arc<Request>) -> Result<()> {
    if !has_exec_files(&request.work) {
        return Ok(());
    }
    let prepare = preparation(session, request).await?;
    session.blocking(move |session| prepare(open_workspace(session)?).map(drop)).await
}

/// This is done only at the job's turn, so that a job that waits before it still finds its own files.
pub async fn write_exec_files(
    session: &Arc<Session>,
    job_id: &str,
    request: &Arc<Request>,
) -> Result<()> {
    let prepare = preparation(session, request).await?;
    let fields = Map::from_iter([("job_id".into(), job_id.into())]);
    write_files(session, session.open_record("exec_files").with_fields(fields), None, prepare)
        .await
        .map(drop)
}

/// In an attached workspace somebody's own file is never replaced, only a file that `exec` wrote.
async fn preparation(
    session: &Session,
    request: &Arc<Request>,
) -> Result<impl FnOnce(Workspace) -> Result<Prepared> + Send + use<>> {
    let (request, root) = (Arc::clone(request), session.workspace.to_string_lossy().into_owned());
    let written: Option<HashMap<_, _>> = match session.record().attached {
        Some(_) => Some(session.context.journal.exec_writes(&root).await?.into_iter().collect()),
        None => None,
    };
    let secrets = session.secrets();
    Ok(move |workspace: Workspace| {
        let Work::Exec(exec) = &request.work else { unreachable!("only `exec` brings files") };
        let (mut files, mut afterwards) = (Vec::new(), Transaction::default());
        for (path, content) in exec.files_to_write() {
            let present = present_content(&workspace, path)?;
            if present.as_deref() == Some(content.as_bytes()) {
                continue;
            }
            if let Some(written) = &written {
                if present.is_some_and(|present| written.get(path) != Some(&hex_digest(present))) {
                    let message = format!(
                        "{} exists with other content, and `exec` did not write it",
                        brief(path)
                    );
                    let suggestion = "Use another name, or change the file with write_file.";
                    return Err(Error::new(ErrorKind::EditConflict, message, suggestion));
                }
                if !secrets.appear_in(path) {
                    afterwards = afterwards.note_exec_write(&root, path, &hex_digest(content));
                }
            }
            files.push((path, content));
        }
        let write = Write::Change(workspace.prepare_writes(files)?);
        Ok(Prepared { afterwards, ..Prepared::new(write, None) })
    })
}

fn present_content(workspace: &Workspace, path: &str) -> Result<Option<Vec<u8>>> {
    let Ok(file) = workspace.open_raw(path) else { return Ok(None) };
    let mut present = Vec::new();
    file.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut present).map_err(Error::storage)?;
    Ok(Some(present))
}
