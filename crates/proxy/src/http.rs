//! Reads an HTTP client's request, and answers CONNECT and every failure.

use std::io;

use tokio::io::AsyncWriteExt;

use crate::connection::{Connection, HEAD_TIME, Writer, invalid, read_head, within};
use crate::forward::{MAX_HEADERS, Request, parse_response};
use crate::network::Network;
use crate::route::{Failure, Purpose, Router};
use crate::upstream::Proxy;
use crate::{Gate, Target};

/// Serves one request only, so that no later one can use a link that was checked for another host.
pub(crate) async fn answer(
    client: &mut Connection,
    router: &Router<'_, impl Gate, impl Network>,
) -> io::Result<()> {
    let (target, request) = match within(HEAD_TIME, read_head(&mut client.reader))
        .await
        .and_then(|head| parse(&head))
    {
        Ok(parsed) => parsed,
        Err(error) => {
            return report(&mut client.writer, "400 Bad Request", &format!("bad request: {error}"))
                .await;
        }
    };
    let purpose = request.as_ref().map_or(Purpose::Tunnel, Request::purpose);
    match (router.open(&target, purpose).await, request) {
        (Ok(link), Some(request)) => request.forward(client, link).await,
        (Ok(mut link), None) => {
            client.writer.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
            client.splice(&mut link.connection).await
        }
        (Err(Failure::Refused(rule)), _) => {
            let advice =
                format!("the owner can open it with `runward allow {}`", rule.shell_word());
            report(&mut client.writer, "403 Forbidden", &format!("{target} is blocked; {advice}"))
                .await
        }
        (Err(Failure::Unreachable(error)), _) => {
            report(
                &mut client.writer,
                "502 Bad Gateway",
                &format!("cannot reach {target}: {error}"),
            )
            .await
        }
    }
}

/// The target, and the request to pass on unless the method is CONNECT.
fn parse(head: &[u8]) -> io::Result<(Target, Option<Request>)> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(head).map_err(invalid)?;
    let (Some(method), Some(url), Some(minor_version)) =
        (parsed.method, parsed.path, parsed.version)
    else {
        return Err(invalid("no request line"));
    };
    if method.eq_ignore_ascii_case("CONNECT") {
        return Ok((
            Target::from_authority(url, None).ok_or_else(|| invalid("CONNECT takes host:port"))?,
            None,
        ));
    }
    let (target, path) =
        split_url(url).ok_or_else(|| invalid("this proxy takes http://host/path, or CONNECT"))?;
    let request = Request::new(method, &target, path, minor_version, parsed.headers)?;
    Ok((target, Some(request)))
}

fn split_url(url: &str) -> Option<(Target, &str)> {
    let (_, rest) =
        url.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("http"))?;
    let rest = rest.split('#').next()?;
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    Some((Target::from_authority(authority.rsplit('@').next()?, Some(80))?, path))
}

pub(crate) async fn report(client: &mut Writer, status: &str, message: &str) -> io::Result<()> {
    let body = format!("runward: {message}\n");
    let length = body.len();
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
    );
    client.write_all(response.as_bytes()).await
}

pub(crate) async fn request_tunnel(
    server: &mut Connection,
    proxy: &Proxy,
    target: &Target,
) -> io::Result<()> {
    let request = format!(
        "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n",
        proxy.authorization_line()
    );
    server.writer.write_all(request.as_bytes()).await?;
    match parse_response(&read_head(&mut server.reader).await?)?.status {
        200..300 => Ok(()),
        status => Err(io::Error::other(format!("it answered {status}"))),
    }
}
