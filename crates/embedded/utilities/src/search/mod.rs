//! Finding lines and files, and acting on what is found.

pub mod find;
mod find_parse;
pub mod grep;
mod grep_scan;
pub mod xargs;
