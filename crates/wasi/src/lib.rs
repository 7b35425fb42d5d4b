//! WebAssembly programs and functions.

use std::path::Path;

use runward_workspace::Guest;

/// Runs the module at `path`, or its export `function`, and returns the exit code.
pub fn run(_path: &str, _function: Option<&str>, _cache_dir: &Path, guest: Guest<'_>) -> i32 {
    guest.report.notes.push("WebAssembly is not built yet.".into());
    126
}
