//! Named pipes as the carrier of frames.
#![allow(unsafe_code)]

use std::io;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::time::Duration;

use tokio::io::Interest;
use tokio::net::windows::named_pipe::{
    ClientOptions, NamedPipeClient, NamedPipeServer, ServerOptions,
};
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;

use super::sys::{checked, size, wide};
use crate::channel::{Inbox, READ_BYTES};

/// The pipe's owner and the system. By default every user could open it to read.
const ACCESS: &str = "D:P(A;;GA;;;OW)(A;;GA;;;SY)";
/// The server that started us may have died before it could connect.
const FIRST_CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// A private file that holds a pipe's name. Each supervisor has a new one, so no other user can take it first.
pub struct Address(PathBuf);

impl Address {
    pub fn new(directory: &Path, name: &str) -> io::Result<Self> {
        Ok(Self(directory.join(name)))
    }

    pub async fn connect(&self) -> io::Result<Socket> {
        let name = tokio::fs::read_to_string(&self.0).await?;
        ClientOptions::new().open(name).map(Socket::Client)
    }

    /// Makes up the next supervisor's name.
    pub(super) fn renew(&self) -> io::Result<String> {
        let name = runward_protocol::random_id(r"\\.\pipe\runward-", 26);
        std::fs::write(&self.0, &name).map(|()| name)
    }
}

pub struct Listener {
    name: String,
    waiting: NamedPipeServer,
    has_accepted: bool,
}

impl Listener {
    pub(super) fn new(name: String) -> io::Result<Self> {
        Ok(Self { waiting: create(&name, true)?, name, has_accepted: false })
    }

    /// Safe to cancel.
    pub async fn accept(&mut self) -> io::Result<Socket> {
        let timeout = if self.has_accepted { Duration::MAX } else { FIRST_CALL_TIMEOUT };
        // A caller that has already gone is an error here, and is then seen as the end of its stream.
        let _ = tokio::time::timeout(timeout, self.waiting.connect()).await?;
        self.has_accepted = true;
        Ok(Socket::Server(std::mem::replace(&mut self.waiting, create(&self.name, false)?)))
    }
}

fn create(name: &str, is_first: bool) -> io::Result<NamedPipeServer> {
    let mut attributes =
        SECURITY_ATTRIBUTES { nLength: size::<SECURITY_ATTRIBUTES>(), ..Default::default() };
    // SAFETY: the text ends in a NUL, and the descriptor made from it is freed after its only use.
    unsafe {
        checked(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            wide(ACCESS).as_ptr(),
            SDDL_REVISION_1,
            &mut attributes.lpSecurityDescriptor,
            null_mut(),
        ))?;
        let pipe = ServerOptions::new()
            .first_pipe_instance(is_first)
            .create_with_security_attributes_raw(name, (&raw mut attributes).cast());
        LocalFree(attributes.lpSecurityDescriptor);
        pipe
    }
}

pub enum Socket {
    Client(NamedPipeClient),
    Server(NamedPipeServer),
}

/// The two ends have the same methods and no trait for them.
macro_rules! either_end {
    ($socket:expr, $pipe:ident => $body:expr) => {
        match $socket {
            Socket::Client($pipe) => $body,
            Socket::Server($pipe) => $body,
        }
    };
}

impl Socket {
    /// Waits for bytes and reads once. The end of the stream is an error.
    pub async fn receive(&self, inbox: &mut Inbox) -> io::Result<()> {
        loop {
            either_end!(self, pipe => pipe.readable().await)?;
            let mut chunk = [0; READ_BYTES];
            match either_end!(self, pipe => pipe.try_read(&mut chunk)) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => return read.map(|count| inbox.bytes.extend(&chunk[..count])),
            }
        }
    }

    pub fn try_send(&self, bytes: &[u8]) -> io::Result<usize> {
        either_end!(self, pipe => pipe.try_write(bytes))
    }

    /// Calls `write` each time that there is room, until it no longer would block.
    pub async fn when_writable(&self, mut write: impl FnMut() -> io::Result<()>) -> io::Result<()> {
        loop {
            either_end!(self, pipe => pipe.ready(Interest::WRITABLE).await)?;
            match write() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                written => return written,
            }
        }
    }
}
