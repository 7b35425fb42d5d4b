//! The embedded runtime, through the `exec` action.

mod javascript;
mod shell;
mod wasi;
