//! `read_file`: a bounded part of a file of any size.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use runward_protocol::{FileContent, Image, ReadFile, Result};

use crate::Workspace;
use crate::failure::AtPath;
use crate::image::{MAX_IMAGE_BYTES, image_problem, image_type, over_limit};
use crate::masking::{longest_secret, secret_spans};
use crate::text::{BOM, SNIFF_BYTES, count_newlines, decode_line, is_binary, utf16_encoding};

const MAX_COUNTED_BYTES: u64 = 64 << 20;
const CHUNK_BYTES: u64 = 64 << 10;

impl Workspace {
    /// `content` holds at most `max_bytes`.
    pub fn read_file(&self, request: &ReadFile, max_bytes: usize) -> Result<FileContent> {
        let file =
            self.open_raw(&request.path).map_err(|it| self.with_near_name(it, &request.path))?;
        self.read_open(&file, request, max_bytes).at(&request.path)
    }

    fn read_open(
        &self,
        mut file: &File,
        request: &ReadFile,
        max: usize,
    ) -> io::Result<FileContent> {
        let size = file.metadata()?.len();
        let mut reply = FileContent { path: request.path.clone(), size, ..FileContent::default() };
        let mut head = Vec::new();
        file.take(SNIFF_BYTES as u64).read_to_end(&mut head)?;
        match image_type(&head) {
            Some(mime_type) => {
                let problem = if size <= MAX_IMAGE_BYTES {
                    file.take(MAX_IMAGE_BYTES).read_to_end(&mut head)?;
                    image_problem(&head, mime_type)
                } else {
                    Some(over_limit(size))
                };
                reply.message =
                    problem.map(|it| format!("An image ({mime_type}), not shown: {it}."));
                reply.image = reply.message.is_none().then(|| Image {
                    mime_type: mime_type.into(),
                    data: BASE64_STANDARD.encode(head),
                });
            }
            None if is_binary(&head) => {
                reply.message = Some(format!(
                    "Binary data of {size} bytes (or UTF-16 without a BOM), not shown. Inspect it with a command."
                ));
            }
            None => {
                file.rewind()?;
                let [first, last] = request.line_range.unwrap_or([1, u64::MAX]);
                let mut window =
                    Window::new([first.max(1), last], max, longest_secret(&self.secrets));
                // A file that grows while it is read must not keep the call going.
                window.fill(file.take(size), &head, size <= MAX_COUNTED_BYTES)?;
                self.show(&window, max, &mut reply);
            }
        }
        Ok(reply)
    }

    /// Gives whole lines while they fit, or the start of the first.
    fn show(&self, window: &Window, max_bytes: usize, reply: &mut FileContent) {
        let Range { start: mut at, end } = window.selected;
        let spans = secret_spans(&self.secrets, &window.bytes);
        let mut spans =
            spans.iter().filter(|(span, _)| span.end > window.selected.start).peekable();
        let (mut next_line, mut legacy, mut notes) = (window.range[0], false, Vec::new());
        while at < end && !reply.truncated {
            let (start, mut line) = (at, Vec::new());
            while at < end && line.last() != Some(&b'\n') {
                if let Some((span, marker)) = spans.next_if(|(span, _)| span.start <= at) {
                    line.extend_from_slice(marker.as_bytes());
                    at = span.end.min(end);
                    continue;
                }
                let rest =
                    &window.bytes[at..spans.peek().map_or(end, |(span, _)| span.start.min(end))];
                let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |found| found + 1);
                line.extend_from_slice(&rest[..length]);
                at += length;
            }
            let unfinished = window.overflowed && at == end && line.last() != Some(&b'\n');
            match str::from_utf8(&line) {
                Err(error) if unfinished && error.error_len().is_none() => {
                    line.truncate(error.valid_up_to());
                }
                other => legacy |= other.is_err(),
            }
            let mut text = match (self.legacy_encoding, str::from_utf8(&line)) {
                (Some(encoding), Err(_)) => encoding.decode_without_bom_handling(&line).0,
                _ => decode_line(&line),
            };
            if legacy {
                text = self.secrets.mask(&text).into_owned().into();
            }
            reply.truncated = unfinished || reply.content.len() + text.len() > max_bytes;
            if !reply.truncated {
                reply.content.push_str(&text);
                next_line += count_newlines(&window.bytes[start..at]) as u64;
            } else if reply.content.is_empty() {
                reply.content.push_str(&text[..text.floor_char_boundary(max_bytes)]);
                notes.push(format!(
                    "Line {next_line} is cut at {max_bytes} bytes: raise `max_output_bytes` to see more of it."
                ));
                next_line += 1;
            }
        }
        reply.truncated |= window.overflowed;
        reply.total_lines = window.total_lines;
        let last = window.range[1].min(window.total_lines.unwrap_or(u64::MAX));
        if reply.truncated && next_line <= last {
            let last = if last == u64::MAX { next_line + 999 } else { last };
            notes.push(format!("More follows: go on with `line_range` [{next_line}, {last}]."));
        }
        if let Some(total) = window.total_lines.filter(|total| window.range[0] > *total.max(&1)) {
            notes.push(format!("The file ends at line {total}."));
        }
        if legacy {
            let name = self.legacy_encoding.map_or("Windows-1252 (Latin-1)", |it| it.name());
            notes.push(format!("Lines that are not UTF-8 are shown as {name}."));
        }
        reply.message = (!notes.is_empty()).then(|| notes.join(" "));
    }
}

/// The wanted lines, with enough on both sides to recognise a secret that a cut goes through.
#[derive(Default)]
struct Window {
    range: [u64; 2],
    capacity: usize,
    margin: usize,
    bytes: Vec<u8>,
    selected: Range<usize>,
    /// The range holds more than `selected`.
    overflowed: bool,
    newlines: u64,
    total_lines: Option<u64>,
}

impl Window {
    fn new(range: [u64; 2], max_bytes: usize, margin: usize) -> Self {
        // With room for one more character, so that a cut never falls short.
        Self { range, capacity: max_bytes.saturating_add(4), margin, ..Self::default() }
    }

    fn fill(&mut self, mut file: impl Read, head: &[u8], count_all: bool) -> io::Result<()> {
        let mut decoder =
            utf16_encoding(head).map(|encoding| encoding.new_decoder_with_bom_removal());
        let mut skip = if head.starts_with(BOM.as_bytes()) { BOM.len() } else { 0 };
        let (mut chunk, mut text, mut open_line) = (Vec::new(), String::new(), false);
        while count_all || !self.is_full() {
            chunk.clear();
            let ended = file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0;
            let mut bytes = chunk.get(std::mem::take(&mut skip)..).unwrap_or_default();
            if let Some(decoder) = &mut decoder {
                text.clear();
                text.reserve(2 * bytes.len() + 16);
                let _ = decoder.decode_to_string(bytes, &mut text, ended);
                bytes = text.as_bytes();
            }
            self.push(bytes);
            open_line = bytes.last().map_or(open_line, |last| *last != b'\n');
            if ended {
                self.total_lines = Some(self.newlines + u64::from(open_line));
                break;
            }
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        (self.overflowed || self.newlines >= self.range[1])
            && self.bytes.len() >= self.selected.end + self.margin
    }

    fn push(&mut self, mut bytes: &[u8]) {
        if self.newlines < self.range[0] - 1 {
            let before = self.take_lines(&mut bytes, self.range[0] - 1);
            self.bytes.extend_from_slice(&before[before.len().saturating_sub(self.margin)..]);
            self.bytes.drain(..self.bytes.len().saturating_sub(self.margin));
            self.selected = self.bytes.len()..self.bytes.len();
        }
        let rest = bytes;
        if self.newlines < self.range[1] && !self.overflowed {
            let wanted = self.take_lines(&mut bytes, self.range[1]).len();
            let room = self.capacity - self.selected.len();
            self.overflowed = wanted > room;
            self.selected.end += wanted.min(room);
        }
        let room = self.selected.end + self.margin - self.bytes.len();
        self.bytes.extend_from_slice(&rest[..rest.len().min(room)]);
        self.newlines += count_newlines(bytes) as u64;
    }

    /// Takes from `bytes` up to the end of line `last`.
    fn take_lines<'a>(&mut self, bytes: &mut &'a [u8], last: u64) -> &'a [u8] {
        let (wanted, present) = (last - self.newlines, count_newlines(bytes) as u64);
        let mut ends = memchr::memchr_iter(b'\n', bytes);
        let end = (wanted <= present).then(|| ends.nth(wanted as usize - 1)).flatten();
        self.newlines += wanted.min(present);
        bytes.split_off(..end.map_or(bytes.len(), |end| end + 1)).unwrap_or_default()
    }
}
