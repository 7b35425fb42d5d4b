//! The embedded runtime, through the `exec` action.

mod javascript;
pub mod shell;
mod wasi;
