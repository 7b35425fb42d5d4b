//! Text for a person. What a command or an agent wrote never reaches the terminal as control characters.

use std::fmt::{Display, Write as _};
use std::io::{self, Write as _};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use runward_protocol::person::acts_on_terminal;
pub use runward_protocol::person::escaped;
use serde::Serialize;

/// A line of our own on stderr.
pub fn notice(message: impl Display) {
    let lines: Vec<String> = message.to_string().lines().map(escaped).collect();
    stderr_line(&format!("runward: {}", lines.join("\n  ")));
}

/// Unlike `eprintln!`, does not panic when stderr is closed.
pub fn stderr_line(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&(json_safe(&serde_json::to_string_pretty(value)?) + "\n"))
}

/// JSON's own escaping stops at U+001F. Line feeds stay.
pub fn json_safe(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        if character != '\n' && acts_on_terminal(character) {
            let mut units = [0; 2];
            let units = character.encode_utf16(&mut units).iter();
            safe.extend(units.map(|unit| format!("\\u{unit:04x}")));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Aligns every column but the last, which is the place for long text.
pub fn print_table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| escaped(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let mut table = String::new();
    for row in &rows {
        for (cell, width) in row[..N - 1].iter().zip(widths) {
            write!(table, "{cell:width$}  ")?;
        }
        writeln!(table, "{}", row[N - 1])?;
    }
    print(&table)
}

/// A table under the names of its columns.
pub fn print_listing<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    print_table(std::iter::once(header.map(String::from)).chain(rows))
}

pub fn duration(millis: u64) -> String {
    match millis / 1000 {
        0 => format!("{millis}ms"),
        secs @ 1..60 => format!("{secs}s"),
        secs @ 60..3600 => format!("{}m{:02}s", secs / 60, secs % 60),
        secs @ 3600..86400 => format!("{}h{:02}m", secs / 3600, secs % 3600 / 60),
        secs => format!("{}d{:02}h", secs / 86400, secs % 86400 / 3600),
    }
}

pub fn age(since_epoch_ms: u64) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    duration(u64::try_from(now.as_millis()).unwrap_or(u64::MAX).saturating_sub(since_epoch_ms))
}
