//! A job's output as callers read it. Readers read the log, never the pipe, so a slow reader holds up no job.

mod describe;
mod follow;
mod observe;
mod read;

pub use describe::{describe, failure_kind};
pub use read::{JobOutput, compile_pattern, decode_token};
