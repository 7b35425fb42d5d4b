//! What callers ask of a log: a capped reply, a page, some lines, or a match.

mod excerpt;
mod lines;
mod pattern;
mod reader;
mod render;
mod scan;
mod screen;
mod search;

use std::io;
use std::ops::Range;

use runward_protocol::OutputMode;

use crate::decode::{CodePage, Decoder};
use crate::store::Log;
use excerpt::Excerpt;

pub use lines::read_lines;
pub use render::{Rendered, render};
pub use scan::{Scan, scan};
pub use screen::{TERMINAL_COLUMNS, TERMINAL_ROWS, replay_screen};
pub use search::{locate, search};

/// How a log is to be shown.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub mode: OutputMode,
    pub code_page: Option<CodePage>,
    /// CRLF is shown as LF even in `exact` mode, as it is on Windows.
    pub folds_crlf: bool,
    /// The most UTF-8 that one call gives, notes included. Paging needs at least 64.
    pub max_bytes: usize,
    /// No more bytes will come, so nothing is held back.
    pub finished: bool,
}

impl View {
    fn decoder(self, log: &Log) -> io::Result<Decoder<'_>> {
        Decoder::new(log, self.code_page, self.finished)
    }

    /// How many raw bytes one end of a reply may cost. Cleaning can shrink text without limit.
    fn window(self) -> u64 {
        (self.max_bytes as u64).saturating_mul(4).max(8 << 20)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    pub content: String,
    pub next_offset: u64,
    /// The cap cut it short: go on at `next_offset`.
    pub truncated: bool,
}

/// The text from `offset` on, as far as the cap allows. A gap is stepped over with a note.
pub fn read_from(log: &Log, offset: u64, view: View) -> io::Result<Page> {
    page(&view.decoder(log)?, offset..log.total(), view)
}

fn page(decoder: &Decoder, range: Range<u64>, view: View) -> io::Result<Page> {
    let excerpt = Excerpt::read(decoder, range, view, view.max_bytes, view.window())?;
    let truncated = !excerpt.fits(view.max_bytes);
    // The next page could not redraw a line that began on this one.
    let slack = match view.mode {
        OutputMode::Clean => view.max_bytes,
        OutputMode::Exact => 0,
    };
    let (content, next_offset) = excerpt.into_head(view.max_bytes, slack);
    Ok(Page { content, next_offset, truncated })
}
