//! Windows has no signal that stops a process, so a silent supervisor is neither resumed nor killed. The server only
//! hangs up on it, and connects again.

use std::path::Path;

pub struct LockHolders;

impl LockHolders {
    pub fn find(_lock: &Path) -> Self {
        Self
    }

    pub fn are_busy(&self) -> bool {
        false
    }

    pub fn resume(&self) {}

    pub fn kill(&self) {}
}
