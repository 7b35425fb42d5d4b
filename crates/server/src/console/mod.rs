//! The owner's web console: its files, its routes, and how a browser is let in.

mod address;
pub mod files;
pub mod handlers;
mod passes;

pub use self::address::{Address, is_console_name};
pub use self::passes::{Pass, Passes};

/// Among a request's extensions when a console sent it.
#[derive(Clone, Copy)]
pub struct ByConsole;
