//! One kept-alive HTTP connection. A request is one write on the caller's own thread, so the client adds next to
//! nothing to a figure.

use std::io::{Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use httparse::Status;

/// Longer than the longest wait that a call may ask for.
const READ_TIMEOUT: Duration = Duration::from_secs(330);
const BUFFER_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 32;

pub struct Connection {
    stream: TcpStream,
    fixed_headers: String,
    buffer: Vec<u8>,
}

pub struct Response<'a> {
    pub status: u16,
    pub body: &'a [u8],
    /// From before the request's first byte to after the response's last.
    pub took: Duration,
}

struct Head {
    status: u16,
    body_start: usize,
    body_end: usize,
}

impl Connection {
    /// `headers` go with every request: whole lines, the last without its ending.
    pub fn open(url: &str, headers: &str) -> Result<Self> {
        let address = url.strip_prefix("http://").context("only plain HTTP can be measured")?;
        let stream = connect(address).with_context(|| format!("cannot reach {url}"))?;
        let fixed_headers =
            format!("host: {address}\r\n{headers}\r\ncontent-type: application/json\r\n");
        Ok(Self { stream, fixed_headers, buffer: vec![0; BUFFER_BYTES] })
    }

    /// Leaves the response unread. Returns the time just before the first byte.
    pub fn write_request(&mut self, method: &str, path: &str, body: &str) -> Result<Instant> {
        let request = format!(
            "{method} {path} HTTP/1.1\r\n{}content-length: {}\r\n\r\n{body}",
            self.fixed_headers,
            body.len()
        );
        let began = Instant::now();
        self.stream.write_all(request.as_bytes())?;
        Ok(began)
    }

    pub fn send(&mut self, method: &str, path: &str, body: &str) -> Result<Response<'_>> {
        let began = self.write_request(method, path, body)?;
        let mut filled = 0;
        let head = loop {
            let count = self.stream.read(&mut self.buffer[filled..]);
            super::check_interrupt()?;
            filled += match count? {
                0 => bail!("the server closed the connection"),
                count => count,
            };
            if let Some(head) = parse_head(&self.buffer[..filled])? {
                break head;
            }
        };
        ensure!(filled <= head.body_end, "the response is longer than it says");
        if self.buffer.len() < head.body_end {
            self.buffer.resize(head.body_end, 0);
        }
        self.stream.read_exact(&mut self.buffer[filled..head.body_end])?;
        if (400..500).contains(&head.status) {
            // The server ends a connection on which it has refused a body.
            self.stream = connect(self.stream.peer_addr()?)?;
        }
        let body = &self.buffer[head.body_start..head.body_end];
        Ok(Response { status: head.status, body, took: began.elapsed() })
    }
}

fn connect(address: impl ToSocketAddrs) -> Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(READ_TIMEOUT))?;
    Ok(stream)
}

fn parse_head(bytes: &[u8]) -> Result<Option<Head>> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    let Status::Complete(body_start) = response.parse(bytes)? else { return Ok(None) };
    let header =
        response.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length: usize = str::from_utf8(header.context("no content-length")?.value)?.parse()?;
    let status = response.code.context("no status")?;
    Ok(Some(Head { status, body_start, body_end: body_start + length }))
}
