//! HTTP by hand, so that a test can send what no ordinary client would, and see exactly how a body ends.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::harness::TIMEOUT;

pub struct Request {
    address: String,
    line: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Request {
    /// `line` is the method and the path.
    pub fn new(url: &str, line: &str) -> Self {
        let address = url.strip_prefix("http://").unwrap().to_owned();
        let headers = vec![("host".to_owned(), address.clone())];
        Self { address, line: line.to_owned(), headers, body: Vec::new() }
    }

    /// Replaces any header of that name.
    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.retain(|(known, _)| known != name);
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn token(self, token: &str) -> Self {
        self.header("authorization", format!("Bearer {token}"))
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let length = body.len();
        Self { body, ..self }.header("content-length", length)
    }

    pub fn json(self, body: Value) -> Self {
        self.body(body.to_string()).header("content-type", "application/json")
    }

    /// Sends the request, and leaves the rest to the test.
    pub fn start(self) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream.set_write_timeout(Some(TIMEOUT)).unwrap();
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("{} HTTP/1.1\r\n{headers}\r\n", self.line);
        stream.write_all(&[head.as_bytes(), &self.body].concat()).unwrap();
        stream
    }

    pub fn send(self) -> Reply {
        Reply::read(self.start())
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        let reply = self.send();
        let (status, body) = (reply.status, reply.json());
        assert_eq!(status, 200, "{body}");
        body
    }
}

/// A response whose body is still to be read. Reading fails if the body was aborted.
pub struct Reply {
    pub status: u16,
    headers: Vec<(String, String)>,
    stream: BufReader<TcpStream>,
    /// Of the body, or of the present chunk.
    left: u64,
    more_chunks: bool,
}

impl Reply {
    pub fn read(stream: TcpStream) -> Self {
        let mut stream = BufReader::new(stream);
        let mut lines = stream.by_ref().lines().map(Result::unwrap);
        let status = lines.next().expect("a reply").split(' ').nth(1).unwrap().parse().unwrap();
        let headers = lines
            .map_while(|line| {
                line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
            })
            .collect();
        let mut reply = Self { status, headers, stream, left: 0, more_chunks: false };
        reply.left = reply.header("content-length").map_or(0, |length| length.parse().unwrap());
        reply.more_chunks = reply.header("transfer-encoding") == Some("chunked");
        reply
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn bytes(mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[track_caller]
    pub fn json(self) -> Value {
        assert_eq!(self.header("content-type"), Some("application/json"));
        serde_json::from_slice(&self.bytes()).unwrap()
    }

    /// Checks that this is the error body, with a message that holds `cause`.
    #[track_caller]
    pub fn refused(self, status: u16, kind: &str, cause: &str) -> Value {
        let (actual, error) = (self.status, self.json());
        assert_eq!((actual, error["kind"].as_str()), (status, Some(kind)), "{error}");
        assert_eq!(error["type"], "error");
        assert!(error["message"].as_str().unwrap().contains(cause), "no {cause:?} in {error}");
        assert_ne!(error["suggestion"].as_str().unwrap(), "");
        error
    }

    #[track_caller]
    pub fn refused_job(self, status: u16, kind: &str, cause: &str) {
        let error = self.refused(status, kind, cause);
        assert_eq!(error["execution_state"], "not_started", "{error}");
        assert_eq!(error["retry_safe"], true, "{error}");
    }

    fn next_chunk_size(&mut self) -> io::Result<u64> {
        let mut lines = self.stream.by_ref().lines();
        let size = lines.find(|line| !line.as_ref().is_ok_and(String::is_empty));
        u64::from_str_radix(&size.ok_or(io::ErrorKind::UnexpectedEof)??, 16)
            .map_err(io::Error::other)
    }
}

impl Read for Reply {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 && self.more_chunks {
            self.left = self.next_chunk_size()?;
            self.more_chunks = self.left > 0;
        }
        if self.left == 0 {
            return Ok(0);
        }
        match self.stream.by_ref().take(self.left).read(buffer)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            count => {
                self.left -= count as u64;
                Ok(count)
            }
        }
    }
}
