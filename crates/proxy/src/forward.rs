//! Passes one plain HTTP request on, and its response back.

use std::collections::HashSet;
use std::io::{self, Write};

use httparse::Header;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_buf};

use crate::Target;
use crate::connection::{Connection, Reader, Writer, discard, invalid, pour, read_head, read_line};
use crate::http::report;
use crate::route::{Link, Purpose};

pub(crate) const MAX_HEADERS: usize = 256;
const MAX_CHUNK_LINE: usize = 4096;
const HOP_BY_HOP: [&str; 4] = ["connection", "keep-alive", "te", "upgrade"];
const FRAMING: [&str; 2] = ["content-length", "transfer-encoding"];
/// `Max-Forwards: 0` would have an upstream proxy echo a TRACE, with the owner's password in it.
const NOT_COPIED_FROM_REQUESTS: [&str; 5] =
    ["content-length", "transfer-encoding", "trailer", "host", "max-forwards"];
const CLOSE: &str = "Connection: close\r\n";
const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\n";

pub(crate) struct Request {
    method: String,
    authority: String,
    path: String,
    minor_version: u8,
    header_lines: Vec<u8>,
    body: Body,
}

/// What follows the head. It is framed anew, so that the next hop cannot see it end elsewhere.
#[derive(Clone, Copy, PartialEq)]
enum Body {
    None,
    Length(u64),
    Chunked,
    WebSocket,
}

impl Request {
    pub fn new(
        method: &str,
        target: &Target,
        path: &str,
        minor_version: u8,
        headers: &[Header],
    ) -> io::Result<Self> {
        Ok(Self {
            method: method.into(),
            authority: if target.port == 80 { target.host.to_string() } else { target.to_string() },
            path: if path.starts_with('/') { path.into() } else { format!("/{path}") },
            minor_version,
            header_lines: end_to_end_lines(headers, &NOT_COPIED_FROM_REQUESTS),
            body: Body::announced_by(headers, minor_version)?,
        })
    }

    pub fn purpose(&self) -> Purpose {
        if self.body == Body::WebSocket { Purpose::WebSocket } else { Purpose::HttpRequest }
    }

    fn head(&self, link: &Link) -> io::Result<Vec<u8>> {
        let Self { method, authority, path, minor_version, .. } = self;
        let (origin, login) = match &link.http_proxy {
            Some(proxy) => (format!("http://{authority}"), proxy.authorization_line()),
            None => Default::default(),
        };
        let mut head = Vec::new();
        write!(
            head,
            "{method} {origin}{path} HTTP/1.{minor_version}\r\nHost: {authority}\r\n{login}"
        )?;
        head.extend(&self.header_lines);
        match self.body {
            Body::None => write!(head, "{CLOSE}\r\n")?,
            Body::Length(length) => write!(head, "Content-Length: {length}\r\n{CLOSE}\r\n")?,
            Body::Chunked => write!(head, "Transfer-Encoding: chunked\r\n{CLOSE}\r\n")?,
            Body::WebSocket => write!(head, "{UPGRADE}\r\n")?,
        }
        Ok(head)
    }

    pub async fn forward(self, client: &mut Connection, link: Link) -> io::Result<()> {
        let head = self.head(&link)?;
        let mut server = link.connection;
        server.writer.write_all(&head).await?;
        // A WebSocket client's bytes wait for the server's consent: they might be another request.
        if self.body == Body::WebSocket {
            return match relay_heads(&mut server.reader, &mut client.writer).await? {
                Some(101) => client.splice(&mut server).await,
                Some(_) => pour(&mut server.reader, &mut client.writer).await,
                None => Ok(()),
            };
        }
        let upload = async {
            // A server may answer without reading the whole body, so a failure here ends nothing.
            if self.body.copy(&mut client.reader, &mut server.writer).await.is_ok() {
                discard(&mut client.reader).await;
            }
            let _ = server.writer.shutdown().await;
            discard(&mut client.reader).await;
        };
        let download = async {
            match relay_heads(&mut server.reader, &mut client.writer).await? {
                Some(_) => pour(&mut server.reader, &mut client.writer).await,
                None => Ok(()),
            }
        };
        tokio::pin!(upload, download);
        tokio::select! {
            () = &mut upload => download.await,
            result = &mut download => result,
        }
    }
}

impl Body {
    fn announced_by(headers: &[Header], minor_version: u8) -> io::Result<Self> {
        let lengths: Vec<_> = tokens(headers, "content-length").collect();
        let encodings: Vec<_> = tokens(headers, "transfer-encoding").collect();
        match (lengths.as_slice(), encodings.as_slice()) {
            ([], []) if tokens(headers, "upgrade").any(|token| token == "websocket") => {
                Ok(Self::WebSocket)
            }
            ([], []) => Ok(Self::None),
            ([length], []) => length
                .parse()
                .map(Self::Length)
                .map_err(|_| invalid("Content-Length is not a number")),
            ([], [encoding]) if encoding == "chunked" && minor_version == 1 => Ok(Self::Chunked),
            _ => {
                Err(invalid("a body needs either one Content-Length or Transfer-Encoding: chunked"))
            }
        }
    }

    async fn copy(self, from: &mut Reader, to: &mut Writer) -> io::Result<()> {
        match self {
            Self::None | Self::WebSocket => Ok(()),
            Self::Length(length) => copy_exactly(from, to, length).await,
            Self::Chunked => copy_chunks(from, to).await,
        }
    }
}

async fn copy_exactly(from: &mut Reader, to: &mut Writer, length: u64) -> io::Result<()> {
    let copied = copy_buf(&mut from.take(length), to).await?;
    if copied == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// Chunk extensions and trailers are dropped.
async fn copy_chunks(from: &mut Reader, to: &mut Writer) -> io::Result<()> {
    loop {
        let line = read_line(from, MAX_CHUNK_LINE).await?;
        let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&line) else {
            return Err(invalid("bad chunk size"));
        };
        if size == 0 {
            read_head(from).await?;
            return to.write_all(b"0\r\n\r\n").await;
        }
        to.write_all(format!("{size:x}\r\n").as_bytes()).await?;
        copy_exactly(from, to, size).await?;
        if read_line(from, 2).await? != b"\r\n" {
            return Err(invalid("bad end of chunk"));
        }
        to.write_all(b"\r\n").await?;
    }
}

/// Passes on response heads up to the final one. Returns its status, or `None` after sending a 502.
async fn relay_heads(server: &mut Reader, client: &mut Writer) -> io::Result<Option<u16>> {
    let problem = loop {
        let Response { status, mut head } =
            match read_head(server).await.and_then(|head| parse_response(&head)) {
                Ok(response) => response,
                Err(error) => break format!("bad response: {error}"),
            };
        let connection = match status {
            101 => UPGRADE,
            100..200 => "",
            407 => break "upstream proxy: it refused the login".into(),
            _ => CLOSE,
        };
        write!(head, "{connection}\r\n")?;
        client.write_all(&head).await?;
        if status == 101 || status >= 200 {
            return Ok(Some(status));
        }
    };
    report(client, "502 Bad Gateway", &problem).await?;
    Ok(None)
}

pub(crate) struct Response {
    pub status: u16,
    /// The status line and the end-to-end headers, without the empty line.
    head: Vec<u8>,
}

pub(crate) fn parse_response(raw: &[u8]) -> io::Result<Response> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut parsed = httparse::Response::new(&mut headers);
    parsed.parse(raw).map_err(invalid)?;
    let (Some(minor_version), Some(status), Some(reason)) =
        (parsed.version, parsed.code, parsed.reason)
    else {
        return Err(invalid("no status line"));
    };
    let mut head = format!("HTTP/1.{minor_version} {status} {reason}\r\n").into_bytes();
    head.extend(end_to_end_lines(parsed.headers, &[]));
    Ok(Response { status, head })
}

fn end_to_end_lines(headers: &[Header], also_dropped: &[&str]) -> Vec<u8> {
    let for_this_hop: HashSet<_> =
        tokens(headers, "connection").filter(|name| !FRAMING.contains(&&**name)).collect();
    let mut lines = Vec::new();
    for header in headers {
        let name = header.name.to_ascii_lowercase();
        let dropped = name.starts_with("proxy-")
            || for_this_hop.contains(&name)
            || HOP_BY_HOP.iter().chain(also_dropped).any(|dropped| *dropped == name);
        if !dropped {
            lines.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    lines
}

/// The comma-separated values of all headers called `name`, in lower case.
fn tokens(headers: &[Header], name: &str) -> impl Iterator<Item = String> {
    headers
        .iter()
        .filter(move |header| header.name.eq_ignore_ascii_case(name))
        .flat_map(|header| header.value.split(|&byte| byte == b','))
        .map(|token| String::from_utf8_lossy(token.trim_ascii()).to_ascii_lowercase())
}
