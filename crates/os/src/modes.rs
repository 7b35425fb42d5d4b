//! Takes root's freedom from file modes away from one thread, for a while.

use std::marker::PhantomData;

#[cfg(target_os = "linux")]
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

/// While it lives, file modes bind this thread as they do any user. Only Linux can do that.
pub struct BoundByModes {
    #[cfg(target_os = "linux")]
    before: Option<CapabilitySets>,
    of_one_thread: PhantomData<*const ()>,
}

impl BoundByModes {
    #[expect(clippy::new_without_default, reason = "making one changes the thread")]
    pub fn new() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            before: capabilities(None).ok().filter(|held| {
                let effective =
                    held.effective - CapabilitySet::DAC_OVERRIDE - CapabilitySet::DAC_READ_SEARCH;
                effective != held.effective
                    && set_capabilities(None, CapabilitySets { effective, ..*held }).is_ok()
            }),
            of_one_thread: PhantomData,
        }
    }
}

#[cfg(target_os = "linux")]
impl Drop for BoundByModes {
    fn drop(&mut self) {
        let _ = self.before.map(|before| set_capabilities(None, before));
    }
}
