//! Bytes to characters, from any offset.
//!
//! A request for a range gives the characters that *start* in it. Enough bytes on either side are
//! read to decode them just as one pass over the whole stream would.

mod code_page;
mod legacy;
mod unicode;

use std::io;
use std::ops::Range;

use crate::store::{Log, Piece};
use crate::text::Text;

pub use code_page::{CodePage, UnknownCodePage};

/// How much of the start is read to look for a BOM. It is kept, so a small log takes one read.
const PREFIX_BYTES: usize = 4096;
/// No character in any supported encoding is longer.
const LONGEST_CHARACTER: u64 = 4;

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Utf8,
    Utf16 {
        big_endian: bool,
    },
    Utf8Or(CodePage),
    /// What there is so far may be the start of a BOM.
    Undecided,
}

const BOMS: [(&[u8], Encoding); 3] = [
    (b"\xef\xbb\xbf", Encoding::Utf8),
    (b"\xff\xfe", Encoding::Utf16 { big_endian: false }),
    (b"\xfe\xff", Encoding::Utf16 { big_endian: true }),
];

/// What a read found at its offset.
pub enum Found<T> {
    Data(T),
    Gap { until: u64 },
}

/// Bytes that follow each other in the log.
struct Span {
    start: u64,
    bytes: Vec<u8>,
    after_gap: bool,
    ending: Ending,
}

/// What follows some bytes, which settles the fate of an incomplete character at their end.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    /// More bytes may: it is held back.
    Open,
    /// Nothing does: it is invalid.
    Closed,
    /// A gap does: it is lost with the gap.
    Gap,
}

/// Keeps the characters that start in `wanted`.
struct Sink<'a> {
    text: &'a mut Text,
    wanted: Range<u64>,
    /// The offset at which decoding goes on.
    reached: u64,
}

impl Sink<'_> {
    /// Passes over one character, and tells whether it is wanted.
    fn pass(&mut self, offset: u64, length: usize) -> bool {
        if offset < self.wanted.end {
            self.reached = self.reached.max(offset + length as u64);
        }
        self.wanted.contains(&offset)
    }

    fn character(&mut self, character: char, offset: u64, length: usize) {
        if self.pass(offset, length) {
            self.text.push_char(character, offset);
        }
    }

    fn verbatim(&mut self, text: &str, offset: u64) {
        let position = |at: u64| text.ceil_char_boundary(at.saturating_sub(offset) as usize);
        let (start, end) = (position(self.wanted.start), position(self.wanted.end));
        self.pass(offset, end);
        self.text.push_verbatim(&text[start..end], offset + start as u64);
    }

    fn incomplete(&mut self, offset: u64, length: usize, ending: Ending) {
        match ending {
            Ending::Open => {}
            Ending::Closed => self.character(char::REPLACEMENT_CHARACTER, offset, length),
            Ending::Gap => drop(self.pass(offset, length)),
        }
    }
}

pub struct Decoder<'a> {
    log: &'a Log,
    prefix: Vec<u8>,
    encoding: Encoding,
    bom_length: u64,
    finished: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(log: &'a Log, code_page: Option<CodePage>, finished: bool) -> io::Result<Self> {
        let mut prefix = Vec::new();
        while (prefix.len() as u64) < LONGEST_CHARACTER
            && let Piece::Bytes(bytes) = log.read(prefix.len() as u64, PREFIX_BYTES)?
        {
            prefix.extend(bytes);
        }
        let may_grow = !finished && prefix.len() as u64 == log.total();
        let (bom_length, encoding) = match BOMS.iter().find(|(bom, _)| prefix.starts_with(bom)) {
            Some((bom, encoding)) => (bom.len() as u64, *encoding),
            None if may_grow && BOMS.iter().any(|(bom, _)| bom.starts_with(&prefix)) => {
                (0, Encoding::Undecided)
            }
            None => (0, code_page.map_or(Encoding::Utf8, Encoding::Utf8Or)),
        };
        Ok(Self { log, prefix, encoding, bom_length, finished })
    }

    pub fn log(&self) -> &'a Log {
        self.log
    }

    /// How many bytes are best decoded at once.
    pub fn block_size(&self) -> u64 {
        match self.encoding {
            Encoding::Utf8Or(_) => legacy::LONG_LINE,
            _ => 64 << 10,
        }
    }

    /// The bytes of a line feed in this stream. Each starts at a multiple of their number.
    pub fn newline(&self) -> &'static [u8] {
        match self.encoding {
            Encoding::Utf16 { big_endian: false } => b"\n\0",
            Encoding::Utf16 { big_endian: true } => b"\0\n",
            _ => b"\n",
        }
    }

    /// Adds the characters that start in `range`, as far as the first gap, and gives the offset at
    /// which to go on. That is `range.start` if all is held back.
    pub fn decode(&self, range: Range<u64>, text: &mut Text) -> io::Result<Found<u64>> {
        let start = range.start.max(self.bom_length);
        let wanted = start..range.end.max(start);
        let mut span = match self.span(&wanted, LONGEST_CHARACTER)? {
            Found::Data(span) => span,
            Found::Gap { until } => return Ok(Found::Gap { until }),
        };
        let mut sink = Sink { text, wanted, reached: start };
        match self.encoding {
            Encoding::Undecided => {}
            Encoding::Utf16 { big_endian } => unicode::utf16(&span, big_endian, &mut sink),
            Encoding::Utf8Or(code_page) if !span.bytes.is_ascii() => {
                for margin in legacy::MARGINS {
                    span = match self.span(&sink.wanted, margin)? {
                        Found::Data(span) => span,
                        Found::Gap { until } => return Ok(Found::Gap { until }),
                    };
                    if legacy::has_whole_lines(&span, &sink.wanted, self.log.total()) {
                        break;
                    }
                }
                legacy::decode(&span, code_page, &mut sink);
            }
            Encoding::Utf8 | Encoding::Utf8Or(_) => {
                let severed = if span.after_gap { unicode::severed_length(&span.bytes) } else { 0 };
                sink.pass(span.start, severed);
                let offset = span.start + severed as u64;
                unicode::utf8(&span.bytes[severed..], offset, span.ending, &mut sink);
            }
        }
        Ok(Found::Data(sink.reached))
    }

    /// The offset after the last CR or LF among the `within` bytes before `offset`. The start of
    /// the stream counts as one.
    pub fn line_start_before(&self, offset: u64, within: u64) -> io::Result<Option<u64>> {
        let start = offset.saturating_sub(within);
        let mut text = Text::default();
        if start < offset {
            self.decode(start..offset, &mut text)?;
        }
        let line_end = text.as_str().rfind(['\n', '\r']).and_then(|index| text.offset_at(index));
        let line_start = line_end.map(|end| (end + self.newline().len() as u64).min(offset));
        Ok(line_start.or((start == 0).then_some(0)))
    }

    /// The raw bytes of `range`, as far as the first gap.
    pub fn bytes(&self, range: Range<u64>) -> io::Result<Found<Vec<u8>>> {
        Ok(match self.span(&range, 0)? {
            Found::Data(span) => Found::Data(span.bytes),
            Found::Gap { until } => Found::Gap { until },
        })
    }

    /// The unbroken bytes around `range.start`, up to `margin` beyond each end of `range`.
    fn span(&self, range: &Range<u64>, margin: u64) -> io::Result<Found<Span>> {
        let start = range.start.saturating_sub(margin);
        let end = range.end.saturating_add(margin).min(self.log.total());
        let ending =
            if self.finished && end == self.log.total() { Ending::Closed } else { Ending::Open };
        let bytes = self.prefix.get(start as usize..end as usize).unwrap_or_default().to_vec();
        let mut span = Span { start, bytes, after_gap: false, ending };
        loop {
            let offset = span.start + span.bytes.len() as u64;
            if offset >= end {
                break;
            }
            match self.log.read(offset, (end - offset) as usize)? {
                Piece::Bytes(bytes) if span.bytes.is_empty() => span.bytes = bytes,
                Piece::Bytes(bytes) => span.bytes.extend(bytes),
                Piece::Gap { until } if until <= range.start => {
                    span = Span { start: until, bytes: Vec::new(), after_gap: true, ending };
                }
                Piece::Gap { until } if offset <= range.start => return Ok(Found::Gap { until }),
                Piece::Gap { .. } | Piece::End => {
                    span.ending = Ending::Gap;
                    break;
                }
            }
        }
        Ok(Found::Data(span))
    }
}
