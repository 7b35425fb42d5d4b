//! Joins by WebSocket.

use anyhow::{Result, ensure};
use http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use http::{Method, StatusCode};
use http_body_util::Full;
use runward_engine::RunnerHello;
use runward_server::link::socket::{Socket, accept_key, new_key};
use runward_server::link::{SOCKET_PATH, Welcome};

use super::requests::{Requests, refusal};

pub async fn join(server: &Requests, hello: &RunnerHello) -> Result<(Socket, Welcome)> {
    let key = new_key();
    let request = server
        .begin(Method::GET, SOCKET_PATH)
        .header(CONNECTION, "upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_VERSION, "13")
        .header(SEC_WEBSOCKET_KEY, &key)
        .body(Full::default())?;
    let mut connection = server.dialer.dial().await?;
    let response = connection.send_request(request).await?;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(refusal(response).await);
    }
    let accept = response.headers().get(SEC_WEBSOCKET_ACCEPT);
    ensure!(accept.is_some_and(|accept| *accept == accept_key(&key)), "the handshake is wrong");
    let mut socket = Socket::of_runner(hyper::upgrade::on(response).await?);
    socket.say(hello).await?;
    let welcome = socket.hear::<runward_protocol::Result<Welcome>>().await??;
    Ok((socket, welcome))
}
