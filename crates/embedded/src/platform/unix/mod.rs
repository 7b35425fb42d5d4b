//! Linux and macOS.

mod host;
mod process;
mod streams;

pub use host::*;
pub use process::*;
pub use streams::*;
