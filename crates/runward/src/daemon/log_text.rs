//! Keeps each event of the log on one line, with nothing in it that acts on a terminal.

use std::io::{self, Write};

use tracing_subscriber::fmt::MakeWriter;

use crate::terminal::json_safe;

/// The logging library escapes only some controls, and only in some fields.
pub struct Inert<W>(pub W);

impl<'a, M: MakeWriter<'a>> MakeWriter<'a> for Inert<M> {
    type Writer = Inert<M::Writer>;

    fn make_writer(&'a self) -> Self::Writer {
        Inert(self.0.make_writer())
    }
}

impl<W: Write> Write for Inert<W> {
    /// An event comes in one write. JSON's escapes suit both formats.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let line = json_safe(&text.trim_end_matches('\n').replace('\n', "\\n")) + "\n";
        self.0.write_all(line.as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
