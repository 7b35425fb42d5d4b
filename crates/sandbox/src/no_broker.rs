//! Only Linux can hold a command's system calls. The names are described in `linux::broker`.

use std::io;
use std::net::SocketAddr;
#[cfg(unix)]
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::{BrokerState, Profile};

pub struct Broker(());

impl Broker {
    pub fn new(_: &Profile, _: Arc<Mutex<BrokerState>>, _: impl Fn()) -> io::Result<Self> {
        Ok(Self(()))
    }

    #[cfg(unix)]
    pub fn serve(&self, _: Vec<OwnedFd>) {}

    #[cfg(unix)]
    pub fn prepare_job(&self, _: &crate::Amendments) -> io::Result<Option<OwnedFd>> {
        Ok(None)
    }

    pub fn rest(&self) {}

    pub fn temporary_dir(&self) -> Option<PathBuf> {
        None
    }

    pub fn files_elsewhere(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    pub fn has_server_at(&self, _: SocketAddr) -> bool {
        false
    }
}

pub fn remove_files_of(_: &Path) {}

pub fn remove_abandoned_files() {}
