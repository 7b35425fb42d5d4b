//! A runner that joins by WebSocket.

use std::convert::Infallible;
use std::io;

use axum::response::IntoResponse;
use http::StatusCode;
use http::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, UPGRADE};
use hyper::upgrade::OnUpgrade;
use runward_protocol::Error;

use crate::failure::Answer;
use crate::link::socket::{Socket, accept_key};
use crate::link::{Welcome, within};
use crate::runner_call::{Runner, RunnerCall};

pub async fn open(mut call: RunnerCall) -> Answer {
    let accept = accept_key(call.header(SEC_WEBSOCKET_KEY.as_str())?);
    let upgrade = call.parts.extensions.remove::<OnUpgrade>();
    let upgrade = upgrade.ok_or_else(|| Error::invalid("Upgrade", "the header is missing"))?;
    let runner = call.runner;
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = runner.revoked() => {}
            Err(error) = serve(&runner, upgrade) => {
                tracing::debug!(runner = runner.name, %error, "WebSocket ended");
            }
        }
    });
    let switch = [(CONNECTION, "upgrade"), (UPGRADE, "websocket"), (SEC_WEBSOCKET_ACCEPT, &accept)];
    Ok((StatusCode::SWITCHING_PROTOCOLS, switch).into_response())
}

/// The engine hears of the runner only once its hello has shown that the socket works.
async fn serve(runner: &Runner, upgrade: OnUpgrade) -> io::Result<Infallible> {
    let silence_limit = runner.app.link_silence_limit;
    let mut socket = Socket::of_server(upgrade.await.map_err(io::Error::other)?);
    let joined = runner.join(within(silence_limit, socket.hear()).await?);
    socket.say(&joined.as_ref().map(|_| Welcome { silence_limit })).await?;
    socket.carry(joined.map_err(io::Error::other)?, silence_limit).await
}
