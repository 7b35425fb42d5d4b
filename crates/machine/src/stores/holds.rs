//! Keeps an image's or a snapshot's directory for as long as a session uses it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::state_dir::remove_tree;

pub struct Hold {
    directory: PathBuf,
    is_discarded: AtomicBool,
}

#[derive(Default)]
pub struct Holds(Mutex<HashMap<PathBuf, Weak<Hold>>>);

impl Holds {
    pub fn take(&self, directory: PathBuf) -> Arc<Hold> {
        let mut holds = self.0.lock();
        holds.retain(|_, hold| hold.strong_count() > 0);
        holds.get(&directory).and_then(Weak::upgrade).unwrap_or_else(|| {
            let hold = Arc::new(Hold { directory: directory.clone(), is_discarded: false.into() });
            holds.insert(directory, Arc::downgrade(&hold));
            hold
        })
    }

    /// Calls `act` unless the directory is held, and lets nobody take it meanwhile.
    pub fn unless_held<T>(&self, directory: &Path, act: impl FnOnce() -> T) -> Option<T> {
        let holds = self.0.lock();
        holds.get(directory).is_none_or(|hold| hold.strong_count() == 0).then(act)
    }
}

impl Hold {
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The directory goes with the last hold.
    pub fn discard(&self) {
        self.is_discarded.store(true, Ordering::Relaxed);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if *self.is_discarded.get_mut() {
            let directory = std::mem::take(&mut self.directory);
            // If this never happens, the next server does it.
            let _ = std::thread::Builder::new().spawn(move || remove_tree(&directory));
        }
    }
}
