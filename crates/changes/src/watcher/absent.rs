//! Other systems report a change some time after it is made, which is too late for a job's result. They get no watcher.

use std::collections::BTreeSet;
use std::path::Path;

use runward_workspace::Dir;

use crate::paths::Opener;
use crate::suspects::Suspects;

pub enum Watcher {}

pub enum Alarm {}

impl Alarm {
    pub fn wait(&self, _timeout: std::time::Duration) -> bool {
        match *self {}
    }
}

impl Watcher {
    pub fn new(_workspace: &Path) -> Option<Self> {
        None
    }

    pub fn is_quiet(&self) -> bool {
        match *self {}
    }

    pub fn drain(&mut self) -> Suspects {
        match *self {}
    }

    pub fn watch(&mut self, _dir: &Dir, _path: &[u8]) -> bool {
        match *self {}
    }

    pub fn watch_names(&mut self, _dir: &Dir, _path: &[u8]) -> bool {
        match *self {}
    }

    pub fn alarm(&self) -> Alarm {
        match *self {}
    }

    pub fn watch_repository(&mut self, _git_dir: &Path, _path: &[u8]) {
        match *self {}
    }

    pub fn watch_opaque(&mut self, _top: &[u8]) {
        match *self {}
    }

    pub fn unwatch(&mut self, _path: &[u8]) {
        match *self {}
    }

    pub fn unwatched(&self) -> BTreeSet<Vec<u8>> {
        match *self {}
    }

    pub fn has_watches_to_set(&self) -> bool {
        match *self {}
    }

    pub fn set_some_watches(&mut self, _opener: &mut Opener) {
        match *self {}
    }
}
