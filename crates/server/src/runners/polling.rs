//! A runner that polls: it keeps one request open to receive, and makes others to send.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, MutexGuard, PoisonError};

use axum::response::IntoResponse;
use runward_protocol::{Error, ErrorKind, Result, parse_object, random_id};
use tokio::sync::{Mutex, Notify};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::RunnerCall;
use super::admission::Runner;
use crate::failure::Answer;
use crate::handlers::{BYTES, json};
use crate::link::{
    Inbox, LINK_HEADER, MAX_BODY_BYTES, NUMBER_HEADER, Outbox, PollWelcome, mailboxes,
};

#[derive(Default)]
pub struct PolledLinks(std::sync::Mutex<HashMap<String, Arc<Link>>>);

impl PolledLinks {
    fn by_id(&self) -> MutexGuard<'_, HashMap<String, Arc<Link>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Link {
    runner: String,
    outbox: Mutex<Numbered<Outbox>>,
    inbox: Mutex<Numbered<Inbox>>,
    heard: Notify,
    ended: CancellationToken,
}

struct Numbered<T> {
    next: u64,
    mailbox: T,
}

impl<T> Numbered<T> {
    fn turn(&mut self, number: u64) -> io::Result<&mut T> {
        if number != self.next {
            return Err(io::Error::other("a batch was lost or repeated"));
        }
        self.next += 1;
        Ok(&mut self.mailbox)
    }
}

pub async fn join(mut call: RunnerCall) -> Answer {
    let hello = parse_object(&call.bytes().await?)?;
    let runner = call.runner;
    let silence_limit = runner.app.link_silence_limit;
    let (outbox, inbox) = mailboxes(runner.join(hello.into())?, silence_limit);
    let link = Arc::new(Link {
        runner: runner.name.clone(),
        outbox: Mutex::new(Numbered { next: 0, mailbox: outbox }),
        inbox: Mutex::new(Numbered { next: 0, mailbox: inbox }),
        heard: Notify::new(),
        // Otherwise the open poll would hold up a stop.
        ended: runner.app.stop_requested.child_token(),
    });
    let link_id = random_id("link_", 26);
    runner.app.polled_links.by_id().insert(link_id.clone(), Arc::clone(&link));
    tokio::spawn(remove_when_over(runner, link_id.clone(), link));
    json(PollWelcome { link_id, silence_limit })
}

async fn remove_when_over(runner: Runner, id: String, link: Arc<Link>) {
    let silence = async {
        while timeout(runner.app.link_silence_limit, link.heard.notified()).await.is_ok() {}
    };
    tokio::select! {
        () = silence => {}
        () = runner.revoked() => {}
        () = link.ended.cancelled() => {}
    }
    link.ended.cancel();
    runner.app.polled_links.by_id().remove(&id);
}

pub async fn send(mut call: RunnerCall) -> Answer {
    let (link, number) = find(&call)?;
    link.step(async {
        let batch = call.bytes().await.map_err(io::Error::other)?;
        link.heard.notify_one();
        link.inbox.lock().await.turn(number)?.take(batch)
    })
    .await?;
    Ok(().into_response())
}

pub async fn receive(call: RunnerCall) -> Answer {
    let (link, number) = find(&call)?;
    let next = async { link.outbox.lock().await.turn(number)?.next(MAX_BODY_BYTES).await };
    Ok((BYTES, link.step(next).await?).into_response())
}

impl Link {
    /// The link ends if the step fails, or if the runner hangs up during it.
    async fn step<T>(&self, step: impl Future<Output = io::Result<T>>) -> Result<T> {
        let unless_done = self.ended.drop_guard_ref();
        let done = self.ended.run_until_cancelled(step).await;
        let done = done.ok_or_else(|| over("it has ended"))?.map_err(over)?;
        unless_done.disarm();
        Ok(done)
    }
}

fn find(call: &RunnerCall) -> Result<(Arc<Link>, u64)> {
    let number = call.header(NUMBER_HEADER)?.parse();
    let number = number.map_err(|error| Error::invalid(NUMBER_HEADER, error))?;
    let link = call.runner.app.polled_links.by_id().get(call.header(LINK_HEADER)?).cloned();
    let link = link.filter(|link| link.runner == call.runner.name);
    Ok((link.ok_or_else(|| over("it has ended"))?, number))
}

fn over(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::NotFound, format!("the server has no such link: {why}"), "Join again.")
}
