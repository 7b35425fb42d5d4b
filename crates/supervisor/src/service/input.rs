//! Feeds a job's stdin, at the pace that the job reads it.

use std::collections::VecDeque;
use std::task::{Context, Poll, ready};

use runward_protocol::limits::MAX_BODY_BYTES;

use crate::platform::Sink;
use crate::{InputOutcome, Stdin};

const CTRL_D: u8 = 0x04;
/// A program that asks the terminal questions and never reads the answers gets no more than this many.
const MAX_CHUNKS_BEFORE_AN_ANSWER: usize = 64;

pub struct Input {
    pub request: u64,
    pub offset: Option<u64>,
    pub bytes: Vec<u8>,
    pub close: bool,
}

#[derive(Default)]
struct Chunk {
    /// The request to answer once this is written.
    request: Option<u64>,
    bytes: VecDeque<u8>,
    close: bool,
}

pub struct InputQueue {
    sink: Option<Sink>,
    is_terminal: bool,
    at_line_start: bool,
    chunks: VecDeque<Chunk>,
    /// How many bytes requests have brought.
    received: u64,
    answers: Vec<(u64, InputOutcome)>,
}

impl InputQueue {
    pub fn new(first: Vec<u8>, stdin: Stdin) -> Self {
        let at_line_start = first.last().is_none_or(|last| *last == b'\n');
        let chunks =
            [Chunk { request: None, bytes: first.into(), close: stdin == Stdin::Fed }].into();
        Self {
            sink: None,
            is_terminal: stdin == Stdin::Terminal,
            at_line_start,
            chunks,
            received: 0,
            answers: Vec::new(),
        }
    }

    pub fn attach(&mut self, sink: Option<Sink>) {
        self.sink = sink;
    }

    pub fn push(&mut self, Input { request, offset, mut bytes, close }: Input) {
        let unread: usize = self.chunks.iter().map(|chunk| chunk.bytes.len()).sum();
        let Some(repeated) = self.received.checked_sub(offset.unwrap_or(self.received)) else {
            return self.answers.push((request, InputOutcome::Gap));
        };
        if self.sink.is_none() {
            return self.answers.push((request, InputOutcome::Closed));
        }
        if unread > MAX_BODY_BYTES {
            return self.answers.push((request, InputOutcome::Backlog));
        }
        bytes.drain(..bytes.len().min(usize::try_from(repeated).unwrap_or(usize::MAX)));
        self.received += bytes.len() as u64;
        if let Some(last) = bytes.last() {
            self.at_line_start = matches!(last, b'\n' | b'\r');
        }
        if close && self.is_terminal {
            // A terminal has no end to close. In the middle of a line, the first Ctrl-D only hands that line over.
            bytes.extend(std::iter::repeat_n(CTRL_D, if self.at_line_start { 1 } else { 2 }));
            self.at_line_start = true;
        }
        self.chunks.push_back(Chunk {
            request: Some(request),
            bytes: bytes.into(),
            close: close && !self.is_terminal,
        });
    }

    /// Types the terminal's own reply to a query.
    pub fn type_answer(&mut self, bytes: Vec<u8>) {
        if !bytes.is_empty() && self.chunks.len() < MAX_CHUNKS_BEFORE_AN_ANSWER {
            self.chunks.push_back(Chunk { bytes: bytes.into(), ..Chunk::default() });
        }
    }

    /// Ready when a chunk has been written, or never can be.
    pub fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let (Some(sink), Some(chunk)) = (&mut self.sink, self.chunks.front_mut()) else {
            return Poll::Pending;
        };
        while !chunk.bytes.is_empty()
            && let Ok(written) = ready!(sink.poll_write(context, chunk.bytes.as_slices().0))
        {
            chunk.bytes.drain(..written);
        }
        let (written, close) = (chunk.bytes.is_empty(), chunk.close);
        if written {
            self.answers.extend(chunk.request.map(|request| (request, InputOutcome::Taken)));
            self.chunks.pop_front();
        }
        if close || !written {
            self.close();
        }
        Poll::Ready(())
    }

    /// Whether all that the job was sent has been written, and more can come.
    pub fn is_idle(&self) -> bool {
        self.sink.is_some() && self.chunks.is_empty()
    }

    pub fn close(&mut self) {
        self.sink = None;
        self.answers.extend(
            self.chunks.drain(..).filter_map(|chunk| Some((chunk.request?, InputOutcome::Closed))),
        );
    }

    pub fn take_answers(&mut self) -> Vec<(u64, InputOutcome)> {
        std::mem::take(&mut self.answers)
    }
}
