//! The server's end of runners' links.

mod admission;
pub mod polling;
pub mod socket;

pub use self::admission::RunnerCall;
