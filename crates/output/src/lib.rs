//! Job logs: raw bytes stored under a quota, and bounded views of them as text.
//!
//! A supervisor masks [`Secrets`] in a job's output and appends it with a [`LogWriter`], which keeps the start and the
//! end of each stream. The server opens a [`Log`] and shows it with [`render`], [`read_lines`] or [`search`]. Bytes that
//! were never stored, or were removed, are a gap, and every view says so.
//!
//! Bytes flow `store` → `decode` → `clean` or `crlf` (if asked for) → `view`. Nothing but offsets is kept
//! between calls, so any process can go on where another left off. Reading and writing block.

mod clean;
mod crlf;
mod decode;
mod secrets;
mod store;
mod text;
mod view;

#[cfg(test)]
mod tests;

pub use decode::{CodePage, UnknownCodePage};
pub use secrets::Secrets;
pub use store::{Extent, Log, LogWriter, Piece, file_name, measure, remove};
pub use view::{
    Page, Rendered, Scan, TERMINAL_COLUMNS, TERMINAL_ROWS, View, locate, read_from, read_lines,
    render, replay_screen, scan, search,
};
