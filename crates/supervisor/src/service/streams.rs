//! Moves a job's output into its log.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use runward_output::{LogWriter, Secrets};
use runward_protocol::Stream;

use super::input::InputQueue;
use super::prompt::Tail;
use super::terminal::Terminal;
use super::trailer::{Exit, Trailer};
use crate::platform::{Sink, Source, StreamEnd};
use crate::{Progress, Stdin};

const READ_BYTES: usize = 256 << 10;

/// Making a file costs more than all else that we do for a short command, and takes a block and an inode.
const MAX_UNFILED_BYTES: usize = 512;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(Vec::with_capacity(READ_BYTES));
}

#[derive(PartialEq, Eq)]
pub enum Activity {
    Output,
    Input,
}

pub struct Streams {
    sources: [Option<Source>; 2],
    log: LogWriter,
    /// The output so far, until there is more than a little or somebody is told of it.
    unfiled: Option<[Vec<u8>; 2]>,
    secrets: Secrets,
    /// The end of each stream, while it could be the start of a secret.
    held: [Vec<u8>; 2],
    terminal: Option<Terminal>,
    /// For a job on another host.
    trailers: Option<[Trailer; 2]>,
    tails: [Tail; 2],
    pub input: InputQueue,
    /// As in [`Progress`].
    pub input_wait: Option<u32>,
}

impl Streams {
    pub fn new(log: LogWriter, secrets: Secrets, first_input: Vec<u8>, stdin: Stdin) -> Self {
        let terminal = (stdin == Stdin::Terminal).then(Terminal::new);
        Self {
            sources: [None, None],
            log,
            unfiled: Some(Default::default()),
            secrets,
            held: Default::default(),
            terminal,
            trailers: None,
            tails: Default::default(),
            input: InputQueue::new(first_input, stdin),
            input_wait: None,
        }
    }

    /// Takes the descriptors in the order that the reaper sends them.
    pub fn attach(&mut self, mut descriptors: Vec<StreamEnd>, stdin: Stdin) -> io::Result<()> {
        let sink = match stdin {
            Stdin::Null => None,
            Stdin::Fed | Stdin::Open => descriptors.pop(),
            Stdin::Terminal => descriptors.first().map(StreamEnd::try_clone).transpose()?,
        };
        self.input.attach(sink.map(Sink::new).transpose()?);
        for (source, descriptor) in self.sources.iter_mut().zip(descriptors) {
            *source = Some(Source::new(descriptor)?);
        }
        Ok(())
    }

    #[cfg_attr(windows, expect(dead_code, reason = "no SSH"))]
    pub fn expect_trailers(&mut self, token: &str) {
        self.trailers = Some(Stream::BOTH.map(|_| Trailer::new(token)));
    }

    /// How a remote command ended, once both streams have said so and therefore hold all its output.
    #[cfg_attr(windows, expect(dead_code, reason = "no SSH"))]
    pub fn remote_exit(&self) -> Option<Exit> {
        let [stdout, stderr] = self.trailers.as_ref()?;
        stdout.exit.and(stderr.exit)
    }

    /// Moves some bytes, in whichever direction is ready. Safe to cancel.
    pub async fn pump(&mut self) -> Activity {
        poll_fn(|context| {
            let wrote = self.input.poll_write(context).is_ready();
            // Both, so that a flood on one stream does not hold up the other.
            let read = Stream::BOTH.map(|stream| self.poll_read(stream, context));
            match (read.contains(&true), wrote) {
                (true, _) => Poll::Ready(Activity::Output),
                (false, true) => Poll::Ready(Activity::Input),
                (false, false) => Poll::Pending,
            }
        })
        .await
    }

    fn poll_read(&mut self, stream: Stream, context: &mut Context<'_>) -> bool {
        let read = self.take(stream, |source, buffer| source.poll_read(context, buffer));
        if matches!(read, Poll::Ready(Ok(0) | Err(_))) {
            self.sources[stream.index()] = None;
        }
        matches!(read, Poll::Ready(Ok(1..)))
    }

    /// Takes what has already been written. A background process that writes without end cannot keep us here.
    pub fn drain(&mut self) {
        for stream in Stream::BOTH {
            let mut taken = 0;
            while taken <= Source::MAX_BYTES
                && let Poll::Ready(Ok(bytes @ 1..)) =
                    self.take(stream, |source, buffer| source.read(buffer).into())
            {
                taken += bytes;
            }
        }
    }

    /// Stores what `read` puts in the buffer.
    fn take(
        &mut self,
        stream: Stream,
        read: impl FnOnce(&mut Source, &mut Vec<u8>) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        BUFFER.with_borrow_mut(|buffer| {
            let Some(source) = &mut self.sources[stream.index()] else { return Poll::Pending };
            buffer.clear();
            let result = read(source, buffer);
            if !buffer.is_empty() {
                self.store(stream, buffer, false);
            }
            result
        })
    }

    fn store(&mut self, stream: Stream, bytes: &[u8], finished: bool) {
        let stripped =
            self.trailers.as_mut().map(|both| both[stream.index()].strip(bytes, finished));
        let bytes = stripped.as_deref().unwrap_or(bytes);
        let masked = self.secrets.mask_stream(&mut self.held[stream.index()], bytes, finished);
        if !masked.is_empty() {
            self.tails[stream.index()].push(&masked);
            match &mut self.unfiled {
                Some(both) if both[0].len() + both[1].len() + masked.len() <= MAX_UNFILED_BYTES => {
                    both[stream.index()].extend_from_slice(&masked)
                }
                _ => self.filed().append(stream, &masked),
            }
            if let Some(terminal) = &mut self.terminal {
                self.input.type_answer(terminal.process(&masked));
            }
        }
    }

    fn filed(&mut self) -> &mut LogWriter {
        for (stream, bytes) in Stream::BOTH.into_iter().zip(self.unfiled.take().unwrap_or_default())
        {
            self.log.append(stream, &bytes);
        }
        &mut self.log
    }

    /// No more output will come.
    pub fn finish(&mut self) -> Progress {
        Stream::BOTH.into_iter().for_each(|stream| self.store(stream, &[], true));
        let as_text = |bytes: &Vec<u8>| String::from_utf8(bytes.clone()).ok();
        let text =
            self.unfiled.as_ref().and_then(|[out, err]| Some([as_text(out)?, as_text(err)?]));
        let Some(text) = text.filter(|both| both.iter().any(|it| !it.is_empty())) else {
            return self.progress();
        };
        self.unfiled = None;
        let totals = text.each_ref().map(|it| it.len() as u64);
        Progress { totals, text: Some(text), ..self.progress() }
    }

    /// A background process's log is named in the reply, so it has to exist even while it is empty.
    pub fn create_logs(&mut self) {
        Stream::BOTH.into_iter().for_each(|stream| self.log.touch(stream));
    }

    /// What it counts can be read from the logs.
    pub fn progress(&mut self) -> Progress {
        self.filed();
        let screen = self
            .terminal
            .as_ref()
            .map(|terminal| self.secrets.mask(&terminal.screen()).into_owned());
        Progress {
            totals: self.log.totals(),
            stored_bytes: self.log.stored_bytes(),
            screen,
            input_wait: self.input_wait,
            ends_in_prompt: self.tails.iter().any(Tail::is_prompt),
            text: None,
        }
    }
}
