//! Streams a range of a log as text, in either mode, a block at a time.

use std::io;
use std::ops::Range;

use runward_protocol::OutputMode;

use crate::clean::Cleaner;
use crate::decode::{Decoder, Found};
use crate::text::Text;
use crate::view::View;

pub enum Step {
    /// Some bytes were read, and more text may follow on the same line.
    Read {
        bytes: u64,
    },
    Gap(Range<u64>),
    End,
}

pub struct Reader<'a> {
    decoder: &'a Decoder<'a>,
    rest: Range<u64>,
    cleaner: Option<Cleaner>,
    finished: bool,
}

impl<'a> Reader<'a> {
    pub fn new(decoder: &'a Decoder, range: Range<u64>, view: View) -> Self {
        let cleaner = matches!(view.mode, OutputMode::Clean).then(Cleaner::default);
        let rest = range.start..range.end.min(decoder.log().total());
        Self { decoder, rest, cleaner, finished: view.finished }
    }

    /// Adds the text of the next block to `out`. After a gap or the end, none is kept waiting.
    pub fn step(&mut self, out: &mut Text) -> io::Result<Step> {
        let start = self.rest.start;
        if self.rest.is_empty() {
            return Ok(self.end(out));
        }
        let block = start..self.rest.end.min(start + self.decoder.block_size());
        let found = match &mut self.cleaner {
            None => self.decoder.decode(block, out)?,
            Some(cleaner) => {
                let mut decoded = Text::default();
                let found = self.decoder.decode(block, &mut decoded)?;
                cleaner.feed(&decoded, out);
                found
            }
        };
        Ok(match found {
            Found::Data(reached) if reached == start => self.end(out),
            Found::Data(reached) => {
                self.rest.start = reached;
                Step::Read { bytes: reached - start }
            }
            Found::Gap { until } => {
                self.flush(out);
                self.rest.start = until;
                Step::Gap(start..until)
            }
        })
    }

    /// Stops before the end, and gives the offset at which another reader can go on.
    pub fn pause(mut self, out: &mut Text) -> u64 {
        self.flush(out).unwrap_or(self.rest.start)
    }

    /// After `Step::End`, the end of the range less what is held back.
    pub fn offset(&self) -> u64 {
        self.rest.start
    }

    fn end(&mut self, out: &mut Text) -> Step {
        if let Some(escape) = self.flush(out).filter(|_| !self.finished) {
            self.rest = escape..escape;
        }
        Step::End
    }

    fn flush(&mut self, out: &mut Text) -> Option<u64> {
        self.cleaner.as_mut()?.flush(self.rest.start, out)
    }
}
