//! Named steps in a job's life at which a test can have the server die. Release builds have none.

use std::sync::LazyLock;

static CRASH_AT: LazyLock<Option<String>> =
    LazyLock::new(|| std::env::var("RUNWARD_TEST_CRASH_AT").ok());

pub fn point(step: &str) {
    if cfg!(debug_assertions) && CRASH_AT.as_deref() == Some(step) {
        crate::platform::die();
    }
}
