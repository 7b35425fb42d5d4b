//! The files that an `exec` job brings with it.

use std::io::Read;

use runward_protocol::limits::MAX_BODY_BYTES;
use runward_protocol::{Error, ErrorKind, Result, Work, WriteFile};
use runward_workspace::Change;
use sha2::{Digest, Sha256};

use super::actor::Actor;
use crate::state_dir::storage_error;
use crate::{brief, lock};

impl Actor {
    /// Checks every file and writes none. Somebody's own file is never replaced, only one that `exec` wrote.
    pub(super) fn check_exec_files<'a>(
        &self,
        work: &'a Work,
    ) -> Result<Vec<(&'a str, &'a str, Change)>> {
        let Work::Exec(exec) = work else { return Ok(Vec::new()) };
        let mut files = exec.files_to_write().peekable();
        let Some(workspace) = files.peek().map(|_| self.session.open_workspace()).transpose()?
        else {
            return Ok(Vec::new());
        };
        let is_attached = lock(&self.session.record).attached.is_some();
        let mut changes = Vec::new();
        for (path, content) in files {
            let change = workspace.prepare_write(&WriteFile {
                path: path.into(),
                content: content.into(),
                idempotency_key: None,
            })?;
            if let Ok(file) = workspace.open_raw(path) {
                let mut present = Vec::new();
                file.take(MAX_BODY_BYTES as u64 + 1)
                    .read_to_end(&mut present)
                    .map_err(storage_error)?;
                if present == content.as_bytes() {
                    continue;
                }
                if is_attached
                    && !self.core.journal.exec_wrote(
                        &self.session.workspace.to_string_lossy(),
                        path,
                        &Sha256::digest(present),
                    )?
                {
                    let message = format!(
                        "{} exists with other content, and `exec` did not write it",
                        brief(path)
                    );
                    return Err(Error::new(
                        ErrorKind::EditConflict,
                        message,
                        "Use another name, or change the file with write_file.",
                    ));
                }
            }
            changes.push((path, content, change));
        }
        Ok(changes)
    }

    /// Only when the job starts, so that a job that waits before it still finds its own.
    pub(super) fn write_exec_files(&self, work: &Work) -> Result<()> {
        for (path, content, change) in self.check_exec_files(work)? {
            change.apply(|| {})?;
            if lock(&self.session.record).attached.is_some() {
                self.core.journal.note_exec_write(
                    &self.session.workspace.to_string_lossy(),
                    path,
                    &Sha256::digest(content),
                )?;
            }
        }
        Ok(())
    }
}
