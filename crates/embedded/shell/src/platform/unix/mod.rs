//! Linux and macOS.

mod host;
mod mask;
mod process;
mod streams;

pub use host::*;
pub use mask::take_signals;
pub use process::*;
pub use streams::*;
