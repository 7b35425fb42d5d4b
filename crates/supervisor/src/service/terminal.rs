//! The terminal at the far end of a job's pty: it keeps the screen, and answers the queries that programs wait on.

use std::num::NonZeroU16;

use runward_output::{TERMINAL_COLUMNS, TERMINAL_ROWS};

/// The parser keeps an unfinished title or other string in memory, however long it grows.
const MAX_SEQUENCE_BYTES: usize = 1 << 20;
const ESCAPE: u8 = 0x1b;
const CANCEL: u8 = 0x18;

pub struct Terminal {
    parser: Box<vt100::Parser<Answers>>,
    bytes_since_escape: usize,
}

#[derive(Default)]
struct Answers(Vec<u8>);

impl Terminal {
    pub fn new() -> Self {
        let [rows, columns] = const {
            [NonZeroU16::new(TERMINAL_ROWS).unwrap(), NonZeroU16::new(TERMINAL_COLUMNS).unwrap()]
        };
        Self {
            parser: Box::new(vt100::Parser::new_with_callbacks(
                rows,
                columns,
                0,
                Answers::default(),
            )),
            bytes_since_escape: 0,
        }
    }

    /// Returns what the terminal types back.
    pub fn process(&mut self, output: &[u8]) -> Vec<u8> {
        self.parser.process(output);
        self.bytes_since_escape =
            if output.contains(&ESCAPE) { 0 } else { self.bytes_since_escape + output.len() };
        if self.bytes_since_escape > MAX_SEQUENCE_BYTES {
            self.parser.process(&[CANCEL]);
            self.bytes_since_escape = 0;
        }
        std::mem::take(&mut self.parser.callbacks_mut().0)
    }

    pub fn screen(&self) -> String {
        self.parser.screen().contents()
    }
}

impl vt100::Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        last: char,
    ) {
        let first = params.first().and_then(|param| param.first()).copied().unwrap_or(0);
        let (row, column) = screen.cursor_position();
        let answer = match (prefix, first, last) {
            (None, 5, 'n') => "\x1b[0n".to_owned(),
            (None, 6, 'n') => format!("\x1b[{};{}R", row + 1, (column + 1).min(TERMINAL_COLUMNS)),
            (None, 0, 'c') => "\x1b[?1;2c".to_owned(),
            (Some(b'>'), 0, 'c') => "\x1b[>0;0;0c".to_owned(),
            (None, 18, 't') => format!("\x1b[8;{TERMINAL_ROWS};{TERMINAL_COLUMNS}t"),
            _ => return,
        };
        self.0.extend(answer.bytes());
    }

    fn unhandled_osc(&mut self, _: &mut vt100::Screen, params: &[&[u8]]) {
        match params {
            [b"10", b"?"] => self.0.extend(b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\"),
            [b"11", b"?"] => self.0.extend(b"\x1b]11;rgb:0000/0000/0000\x1b\\"),
            _ => {}
        }
    }
}
