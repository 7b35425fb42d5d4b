//! A terminal's screen with its colours and its cursor, drawn again from the job's log.
//!
//! A job's status has only the screen's text, so a job that nobody watches pays nothing for the rest.

use std::io;
use std::num::NonZeroU16;

use runward_protocol::{OutputMode, TerminalScreen};
use vt100::{Cell, Color, Parser, Screen};

use super::{View, read_from};
use crate::store::Log;

pub const TERMINAL_ROWS: u16 = 40;
pub const TERMINAL_COLUMNS: u16 = 120;
/// How much of the log's end is replayed. Most screens need only the first try.
const REPLAYED_BYTES: [usize; 2] = [32 << 10, 1 << 20];

/// `text` is what the screen is known to show. A replay that differs, as where a secret is masked or the screen was
/// drawn long ago, is not used.
pub fn replay_screen(log: &Log, text: String, view: View) -> io::Result<TerminalScreen> {
    let [rows, columns] = const {
        [NonZeroU16::new(TERMINAL_ROWS).unwrap(), NonZeroU16::new(TERMINAL_COLUMNS).unwrap()]
    };
    for bytes in REPLAYED_BYTES {
        // Decoding can make three bytes of one.
        let view = View { mode: OutputMode::Exact, max_bytes: 3 * bytes, ..view };
        let end = read_from(log, log.total().saturating_sub(bytes as u64), view)?;
        let mut parser = Parser::new(rows, columns, 0);
        parser.process(end.content.as_bytes());
        let screen = parser.screen();
        if screen.contents() == text {
            let cursor = (!screen.hide_cursor()).then(|| screen.cursor_position().into());
            let lines: Vec<_> = (0..TERMINAL_ROWS).map(|row| line(screen, row)).collect();
            return Ok(TerminalScreen { text: lines.join("\n").trim_end().to_owned(), cursor });
        }
    }
    Ok(TerminalScreen { text, cursor: None })
}

fn line(screen: &Screen, row: u16) -> String {
    let (mut line, mut current) = (String::new(), String::new());
    let cells = (0..TERMINAL_COLUMNS).filter_map(|column| screen.cell(row, column));
    for cell in cells.filter(|cell| !cell.is_wide_continuation()) {
        let wanted = style(cell);
        if wanted != current {
            line += &format!("\x1b[0{wanted}m");
            current = wanted;
        }
        line += if cell.has_contents() { cell.contents() } else { " " };
    }
    if current.is_empty() { line.trim_end().to_owned() } else { line + "\x1b[0m" }
}

/// The parameters of an escape sequence, each after a semicolon.
fn style(cell: &Cell) -> String {
    let effects = [
        (cell.bold(), 1),
        (cell.dim(), 2),
        (cell.italic(), 3),
        (cell.underline(), 4),
        (cell.inverse(), 7),
    ];
    let effects =
        effects.into_iter().filter(|(is_on, _)| *is_on).map(|(_, code)| format!(";{code}"));
    let colors = [(cell.fgcolor(), 38), (cell.bgcolor(), 48)].map(|(color, code)| match color {
        Color::Default => String::new(),
        Color::Idx(index) => format!(";{code};5;{index}"),
        Color::Rgb(red, green, blue) => format!(";{code};2;{red};{green};{blue}"),
    });
    effects.chain(colors).collect()
}
