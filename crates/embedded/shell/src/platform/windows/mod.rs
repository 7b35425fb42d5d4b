//! Windows has no fork, so threads stand in for processes, and signals and pipes are made here.

mod guests;
mod host;
mod pipe;
mod process;
mod streams;
mod watched;

pub use guests::run_guest;
pub use host::*;
pub use pipe::PipeEnd;
pub use process::*;
pub use streams::*;
