//! Lends the owner's SSH agent to a sandbox, through a socket of ours that it can see.

use std::io;
use std::path::{Path, PathBuf};

use tokio::net::UnixStream;
use tokio::task::{JoinHandle, spawn_local};

use super::{Address, Listener};

pub fn lend(agent: PathBuf, directory: &Path, name: &str) -> io::Result<JoinHandle<()>> {
    let Listener(listener) = Listener::new(Address::new(directory, name)?.listen()?)?;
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
