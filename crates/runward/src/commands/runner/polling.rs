//! Joins by long polling. Each direction has a connection of its own, so a poll that waits holds nothing up.

use std::convert::Infallible;

use anyhow::Result;
use bytes::Bytes;
use http::Method;
use runward_engine::{LinkEnd, RunnerHello};
use runward_server::link::{
    JOIN_PATH, LINK_HEADER, MAX_BODY_BYTES, NUMBER_HEADER, PollWelcome, RECEIVE_PATH, SEND_PATH,
    mailboxes, within,
};

use super::dial::Connection;
use super::requests::Requests;

pub struct Polling {
    welcome: PollWelcome,
    connection: Option<Connection>,
}

/// One direction.
struct Lane<'a> {
    server: &'a Requests,
    welcome: &'a PollWelcome,
    path: &'static str,
    connection: Option<Connection>,
    number: u64,
}

impl Polling {
    pub async fn join(server: &Requests, hello: &RunnerHello) -> Result<Self> {
        let (request, mut connection) = (server.begin(Method::POST, JOIN_PATH), None);
        let answer = server.post(&mut connection, request, serde_json::to_vec(hello)?.into());
        Ok(Self { welcome: serde_json::from_slice(&answer.await?)?, connection })
    }

    /// Carries frames both ways until the link is lost.
    pub async fn carry(self, server: &Requests, end: LinkEnd) -> Result<Infallible> {
        let (mut outbox, mut inbox) = mailboxes(end, self.welcome.silence_limit);
        let welcome = &self.welcome;
        let lane = |path, connection| Lane { server, welcome, path, connection, number: 0 };
        let (mut up, mut down) = (lane(SEND_PATH, None), lane(RECEIVE_PATH, self.connection));
        let send = async {
            loop {
                up.exchange(outbox.next(MAX_BODY_BYTES).await?).await?;
            }
        };
        let receive = async {
            loop {
                inbox.take(down.exchange(Bytes::new()).await?)?;
            }
        };
        tokio::select! {
            lost = send => lost,
            lost = receive => lost,
        }
    }
}

impl Lane<'_> {
    async fn exchange(&mut self, body: Bytes) -> Result<Bytes> {
        let request = self.server.begin(Method::POST, self.path);
        let request =
            request.header(LINK_HEADER, &self.welcome.link_id).header(NUMBER_HEADER, self.number);
        self.number += 1;
        within(self.welcome.silence_limit, self.server.post(&mut self.connection, request, body))
            .await
    }
}
