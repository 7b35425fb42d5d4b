//! Streams a range of a log as text, in either mode, a block at a time.

use std::io;
use std::ops::Range;

use runward_protocol::OutputMode;

use super::View;
use crate::clean::Cleaner;
use crate::crlf::CrlfFolder;
use crate::decode::{Decoder, Found};
use crate::text::Text;

pub enum Step {
    /// Some bytes were read, and more text may follow on the same line.
    Read {
        bytes: u64,
    },
    Gap(Range<u64>),
    End,
}

/// What decoded text goes through.
enum Filter {
    None,
    Crlf(CrlfFolder),
    Clean(Cleaner),
}

pub struct Reader<'a> {
    decoder: &'a Decoder<'a>,
    rest: Range<u64>,
    filter: Filter,
    finished: bool,
}

impl<'a> Reader<'a> {
    pub fn new(decoder: &'a Decoder, range: Range<u64>, view: View) -> Self {
        let filter = match view.mode {
            OutputMode::Clean => Filter::Clean(Cleaner::default()),
            OutputMode::Exact if view.folds_crlf => Filter::Crlf(CrlfFolder::default()),
            OutputMode::Exact => Filter::None,
        };
        let rest = range.start..range.end.min(decoder.log().total());
        Self { decoder, rest, filter, finished: view.finished }
    }

    /// Adds the text of the next block to `out`. After a gap or the end, none is kept waiting.
    pub fn step(&mut self, out: &mut Text) -> io::Result<Step> {
        let start = self.rest.start;
        if self.rest.is_empty() {
            return Ok(self.end(out));
        }
        let block = start..self.rest.end.min(start + self.decoder.block_size());
        let mut decoded = Text::default();
        let is_unfiltered = matches!(self.filter, Filter::None);
        let found = self.decoder.decode(block, if is_unfiltered { out } else { &mut decoded })?;
        match &mut self.filter {
            Filter::None => {}
            Filter::Crlf(folder) => folder.feed(&decoded, out),
            Filter::Clean(cleaner) => cleaner.feed(&decoded, out),
        }
        Ok(match found {
            Found::Data(reached) if reached == start => self.end(out),
            Found::Data(reached) => {
                self.rest.start = reached;
                Step::Read { bytes: reached - start }
            }
            Found::Gap { until } => {
                self.flush(false, out);
                self.rest.start = until;
                Step::Gap(start..until)
            }
        })
    }

    /// Stops before the end, and gives the offset at which another reader can go on.
    pub fn pause(mut self, out: &mut Text) -> u64 {
        self.flush(true, out).unwrap_or(self.rest.start)
    }

    /// After `Step::End`, the end of the range less what is held back.
    pub fn offset(&self) -> u64 {
        self.rest.start
    }

    fn end(&mut self, out: &mut Text) -> Step {
        if let Some(held) = self.flush(!self.finished, out) {
            self.rest = held..held;
        }
        Step::End
    }

    /// If the text `goes_on`, gives the offset of what cannot be shown without its rest.
    fn flush(&mut self, goes_on: bool, out: &mut Text) -> Option<u64> {
        match &mut self.filter {
            Filter::None => None,
            Filter::Crlf(folder) if goes_on => folder.give_back(),
            Filter::Crlf(folder) => {
                folder.release(out);
                None
            }
            Filter::Clean(cleaner) => cleaner.flush(self.rest.start, out).filter(|_| goes_on),
        }
    }
}
