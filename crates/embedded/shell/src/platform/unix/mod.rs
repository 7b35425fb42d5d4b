//! Linux and macOS.

mod host;
mod process;
mod signals;
mod streams;

pub use host::*;
pub use process::*;
pub use signals::*;
pub use streams::*;
