//! Real servers in throw-away directories, and ways to wait for what they do.

mod api;
mod host;
mod random;
mod server;
mod watchdog;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::Value;

pub use self::api::{Api, Reply};
pub use self::host::{Host, RUNWARD};
pub use self::random::{Random, seeds};
pub use self::server::{Server, ServerBuilder};

/// A shell line that waits for [`Server::open_gate`], so that a job lasts exactly as long as a test needs.
pub const GATE: &str = "until [ -e gate ]; do sleep 0.01; done";

/// Only a hung test ever waits this long.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// One pixel, in base64.
pub const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// Something that `scripts/test-with-tools` has installed.
pub fn tool(path: &str) -> PathBuf {
    let tools = std::env::var_os("RUNWARD_TEST_TOOLS").map(PathBuf::from);
    tools.unwrap_or_else(|| repository().join("target/tools")).join(path)
}

/// Waits for something that nothing announces, such as a file or a process.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let give_up = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < give_up, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Asserts that `actual` has each field of `expected`, with the same value.
#[track_caller]
pub fn assert_fields(actual: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[name], value, "`{name}` in {:.2000}", actual.to_string());
    }
}

/// The string in a field.
#[track_caller]
pub fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value[field].as_str().unwrap_or_else(|| panic!("no text in `{field}` of {value}"))
}
