//! Job logs: raw bytes stored under a quota, and bounded views of them as text.
//!
//! Bytes flow `store` → `decode` → `clean` or `crlf` (if asked for) → `view`. Nothing but offsets is kept
//! between calls, so any process can go on where another left off.

mod clean;
mod crlf;
mod decode;
mod reader;
mod secrets;
mod store;
mod text;
mod view;

#[cfg(test)]
mod tests;

pub use decode::{CodePage, UnknownCodePage};
pub use secrets::Secrets;
pub use store::{Extent, Log, LogWriter, Piece, file_name, measure, remove};
pub use view::{Page, Rendered, Scan, View, read_from, read_lines, render, scan, search};
