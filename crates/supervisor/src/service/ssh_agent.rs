//! Lends the owner's SSH agent to a sandbox, through a socket of ours that it can see.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use tokio::net::{UnixListener, UnixStream};
use tokio::task::{JoinHandle, spawn_local};

pub const SOCKET_NAME: &str = "ssh-agent";

pub fn lend(agent: PathBuf, lent_dir: &Path) -> io::Result<JoinHandle<()>> {
    // A socket's path may be only 107 bytes long.
    let directory = File::open(lent_dir)?;
    let path = format!("/proc/self/fd/{}/{SOCKET_NAME}", directory.as_raw_fd());
    let _ = std::fs::remove_file(&path);
    let listener = UnixListener::bind(path)?;
    Ok(spawn_local(async move {
        while let Ok((mut inside, _)) = listener.accept().await {
            let agent = agent.clone();
            spawn_local(async move {
                tokio::io::copy_bidirectional(&mut inside, &mut UnixStream::connect(agent).await?)
                    .await
            });
        }
    }))
}
