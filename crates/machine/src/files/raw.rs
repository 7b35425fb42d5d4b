//! A file's raw bytes or a directory's tar stream, in and out, and a file's removal.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::try_unfold;
use runward_protocol::{Error, FileWritten, Observation, Result};
use runward_workspace::Write;
use serde_json::{Map, json};

use super::workspace::{is_bound_by_modes, with_workspace};
use super::write::{Prepared, over_disk_limit, write_files};
use crate::backend::{Chunks, RawFile};
use crate::record::{OpenRecord, error_value};
use crate::session::Session;
use crate::streams::{CHUNK_BYTES, spool, written_by};

pub async fn download(session: Arc<Session>, path: String) -> Result<RawFile> {
    let record = open_record(&session, "get_file", &path);
    let opened = session.blocking(move |session| {
        let file = with_workspace(session, |it| it.open_raw(&path))?;
        Ok((file.metadata().map_err(Error::storage)?.len(), file))
    });
    let opened = opened.await;
    record.finish_with(opened.as_ref().map_or_else(error_value, |_| json!({}))).await;
    let ((size, file), secrets) = (opened?, session.secrets());
    let known_size = secrets.variables().is_empty().then_some(size);
    // What is appended meanwhile is left out, or the length would be untrue.
    let chunks = try_unfold(Some((file.take(size), Vec::new())), move |state| {
        let (session, secrets) = (Arc::clone(&session), Arc::clone(&secrets));
        let read = move |_: &Session| {
            let Some((mut file, mut held)) = state else { return Ok(None) };
            let mut chunk = Vec::new();
            let finished =
                file.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk)? < CHUNK_BYTES;
            let masked = Bytes::from(secrets.mask_stream(&mut held, &chunk, finished).into_owned());
            Ok(Some((masked, (!finished).then_some((file, held)))))
        };
        async move { session.blocking(read).await }
    });
    Ok(RawFile { size: known_size, chunks: chunks.boxed() })
}

/// The bytes are gathered outside the session's lock, so a slow sender holds up no other write.
pub async fn upload(
    session: &Arc<Session>,
    path: String,
    mut chunks: Chunks,
) -> Result<FileWritten> {
    let record = open_record(session, "put_file", &path);
    let gathered = async {
        let (limit, path) = (session.limits.disk_bytes, path.clone());
        let mut upload =
            session.blocking(move |session| with_workspace(session, |it| it.upload(&path))).await?;
        let mut size = 0;
        while let Some(chunk) = chunks.next().await.transpose()? {
            size += chunk.len() as u64;
            if size > limit {
                return Err(over_disk_limit(limit));
            }
            upload = session.blocking(move |_| upload.write(&chunk).map(|()| upload)).await?;
        }
        Ok(upload)
    };
    let gathered = gathered.await;
    let written = write_files(session, record, None, move |_| {
        let upload = gathered?;
        let (before, size) = upload.sizes();
        let written =
            FileWritten { path, size, created: before.is_none(), ..FileWritten::default() };
        Ok(Prepared::new(Write::Upload(Box::new(upload)), Some(written.into())))
    });
    written.await.map(file_written)
}

pub async fn download_directory(session: Arc<Session>, path: String) -> Result<RawFile> {
    let record = open_record(&session, "get_directory", &path);
    let opened = session
        .blocking(move |session| with_workspace(session, |it| it.open_directory(&path)))
        .await;
    record.finish_with(opened.as_ref().map_or_else(error_value, |_| json!({}))).await;
    let (directory, is_bound) = (opened?, is_bound_by_modes(&session));
    Ok(written_by(
        async move |work| session.blocking(|_| work()).await,
        move |stream| {
            let _bound = is_bound.then(runward_os::BoundByModes::new);
            directory.write_tar(stream)
        },
    ))
}

/// Nothing is written until the whole stream has come, and has been checked.
pub async fn upload_directory(
    session: &Arc<Session>,
    path: String,
    chunks: Chunks,
) -> Result<FileWritten> {
    let (record, limit) = (open_record(session, "put_directory", &path), session.limits.disk_bytes);
    let gathered = async {
        let file = session.blocking(|it| tempfile::tempfile_in(it.context.state.root())).await;
        spool(chunks, file.map_err(Error::storage)?, limit, || over_disk_limit(limit)).await
    };
    let gathered = gathered.await;
    let written = write_files(session, record, None, move |workspace| {
        let (file, size) = gathered?;
        let archive = workspace.prepare_archive(&path, file)?;
        let written =
            FileWritten { path, size, created: archive.is_new(), ..FileWritten::default() };
        Ok(Prepared::new(Write::Archive(archive.into()), Some(written.into())))
    });
    written.await.map(file_written)
}

fn file_written(observation: Option<Observation>) -> FileWritten {
    match observation {
        Some(Observation::FileWritten(written)) => written,
        _ => unreachable!("the observation is the one that was prepared"),
    }
}

pub async fn delete(session: &Arc<Session>, path: String) -> Result<()> {
    let record = open_record(session, "delete_file", &path);
    let prepare = move |workspace| Ok(Prepared::new(Write::Delete(workspace, path), None));
    write_files(session, record, None, prepare).await.map(drop)
}

fn open_record(session: &Session, action: &str, path: &str) -> OpenRecord {
    session.open_record(action).with_fields(Map::from_iter([("path".into(), path.into())]))
}
