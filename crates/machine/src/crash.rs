//! Named steps in a job's life at which a test can have the server die, or panic once. Release builds have none.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

static CRASH_AT: LazyLock<Option<String>> =
    LazyLock::new(|| std::env::var("RUNWARD_TEST_CRASH_AT").ok());
static PANIC_AT: LazyLock<Option<String>> =
    LazyLock::new(|| std::env::var("RUNWARD_TEST_PANIC_AT").ok());
static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

pub fn point(step: &str) {
    if !cfg!(debug_assertions) {
        return;
    }
    if CRASH_AT.as_deref() == Some(step) {
        crate::platform::die();
    }
    if PANIC_AT.as_deref() == Some(step) && !HAS_PANICKED.swap(true, Ordering::SeqCst) {
        panic!("a test asked for a panic at `{step}`");
    }
}
