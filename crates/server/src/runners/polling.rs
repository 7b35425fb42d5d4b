//! A runner that polls: it keeps one request open to receive, and makes others to send.

use std::io;
use std::sync::Arc;

use axum::response::IntoResponse;
use runward_protocol::{Error, Result, parse_object, random_id};
use tokio::time::timeout;

use crate::failure::Answer;
use crate::handlers::{BYTES, json};
use crate::link::{LINK_HEADER, MAX_BODY_BYTES, NUMBER_HEADER, PollWelcome, mailboxes};
use crate::polled_links::PolledLink;
use crate::runner_call::{Runner, RunnerCall};

pub async fn join(mut call: RunnerCall) -> Answer {
    let hello = parse_object(&call.bytes().await?)?;
    let runner = call.runner;
    let silence_limit = runner.app.link_silence_limit;
    let (outbox, inbox) = mailboxes(runner.join(hello.into())?, silence_limit);
    // Otherwise the open poll would hold up a stop.
    let ended = runner.app.stop_requested.child_token();
    let link = Arc::new(PolledLink::new(runner.name.clone(), outbox, inbox, ended));
    let link_id = random_id("link_", 26);
    runner.app.polled_links.by_id().insert(link_id.clone(), Arc::clone(&link));
    tokio::spawn(remove_when_over(runner, link_id.clone(), link));
    json(PollWelcome { link_id, silence_limit })
}

async fn remove_when_over(runner: Runner, id: String, link: Arc<PolledLink>) {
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

fn find(call: &RunnerCall) -> Result<(Arc<PolledLink>, u64)> {
    let number = call.header(NUMBER_HEADER)?.parse();
    let number = number.map_err(|error| Error::invalid(NUMBER_HEADER, error))?;
    let link = call.runner.app.polled_links.find(call.header(LINK_HEADER)?, &call.runner.name)?;
    Ok((link, number))
}
