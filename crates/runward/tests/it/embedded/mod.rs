//! The embedded runtime, through the `exec` action.

mod generated;
mod javascript;
pub mod shell;
mod wasi;
