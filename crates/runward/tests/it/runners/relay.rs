//! A TCP relay on loopback that stands for the network, or for a proxy, between a runner and its server.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Open,
    /// Closes every connection.
    Cut,
    /// Cuts in place of passing on this text from the server.
    CutAt(&'static str),
    /// Loses what the runner sends.
    Deaf,
    /// Loses everything, and closes nothing.
    Silent,
    RefusingUpgrades,
    /// Wants `CONNECT`, with the login `user:pass`.
    Proxy,
}

struct State {
    mode: Mode,
    target: String,
    streams: Vec<TcpStream>,
    /// The head of the runner's latest request.
    request: String,
}

pub struct Relay {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub fn to(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = State {
            mode: Mode::Open,
            target: address(url),
            streams: Vec::new(),
            request: String::new(),
        };
        let relay = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::new(Mutex::new(state)),
        };
        let state = Arc::downgrade(&relay.state);
        thread::spawn(move || {
            while let (Ok((runner, _)), Some(state)) = (listener.accept(), state.upgrade()) {
                thread::spawn(move || connect(runner, &state));
            }
        });
        relay
    }

    pub fn set(&self, mode: Mode) {
        self.state.lock().unwrap().set(mode);
    }

    pub fn lead_to(&self, url: &str) {
        self.state.lock().unwrap().target = address(url);
    }

    pub fn header_seen(&self, name: &str) -> String {
        let request = self.state.lock().unwrap().request.clone();
        request.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap().into()
    }

    pub fn has_carried_anything(&self) -> bool {
        !self.state.lock().unwrap().streams.is_empty()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.set(Mode::Cut);
    }
}

impl State {
    fn set(&mut self, mode: Mode) {
        self.mode = mode;
        if mode == Mode::Cut {
            self.streams.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        }
    }
}

fn address(url: &str) -> String {
    url.split_once("://").unwrap().1.to_owned()
}

fn connect(mut runner: TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let (mode, server) = {
        let mut state = state.lock().unwrap();
        if state.mode == Mode::Cut {
            return Ok(());
        }
        let server = TcpStream::connect(&state.target)?;
        state.streams.extend([runner.try_clone()?, server.try_clone()?]);
        (state.mode, server)
    };
    if mode == Mode::Proxy {
        let (mut head, mut byte) = (String::new(), [0]);
        while !head.ends_with("\r\n\r\n") {
            runner.read_exact(&mut byte)?;
            head.push(byte[0].into());
        }
        assert!(head.starts_with("CONNECT ") && head.contains("Basic dXNlcjpwYXNz"), "{head}");
        runner.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    thread::scope(|scope| {
        scope.spawn(|| pass_on(&runner, &server, true, state));
        pass_on(&server, &runner, false, state);
    });
    Ok(())
}

fn pass_on(mut from: &TcpStream, mut to: &TcpStream, is_runners: bool, state: &Mutex<State>) {
    let _ = to.set_nodelay(true);
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let bytes = &buffer[..length];
        let holds = |text: &str| bytes.windows(text.len()).any(|part| part == text.as_bytes());
        if bytes.starts_with(b"POST ") {
            state.lock().unwrap().request =
                String::from_utf8_lossy(&bytes[..length.min(1024)]).into();
        }
        let mode = state.lock().unwrap().mode;
        let written = match mode {
            Mode::CutAt(text) if !is_runners && holds(text) => {
                return state.lock().unwrap().set(Mode::Cut);
            }
            Mode::RefusingUpgrades if is_runners && holds("upgrade: websocket") => {
                from.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n")
            }
            Mode::Deaf if is_runners => Ok(()),
            Mode::Silent => Ok(()),
            _ => to.write_all(bytes),
        };
        if written.is_err() {
            break;
        }
    }
    if state.lock().unwrap().mode != Mode::Silent {
        let _ = to.shutdown(Shutdown::Both);
    }
}
