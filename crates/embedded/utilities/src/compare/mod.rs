//! Comparing files, and applying their differences.

pub mod cmp;
pub mod diff;
mod edits;
mod hunks;
pub mod patch;
mod sides;
