//! A workspace's files. Every write takes the one path in `write`.

pub mod actions;
pub mod changes;
pub mod exec;
mod guarded;
pub mod raw;
pub mod workspace;
pub mod write;
