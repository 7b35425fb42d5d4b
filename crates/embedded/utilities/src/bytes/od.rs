//! od, for characters and integers.

use std::io::{self, Read};

use crate::context::{Cx, Result, invalid_if, refuse, refuse_if, show};
use crate::format::{escaped, printable};
use crate::options::{Options, c_number};
use crate::streams::Input;

struct Layout {
    letter: u8,
    size: usize,
    shows_text: bool,
}

impl Layout {
    fn parse(text: &[u8]) -> Result<Self> {
        let (letter, size) = match *text.strip_suffix(b"z").unwrap_or(text) {
            [b'c'] => (b'c', 1),
            [letter @ (b'd' | b'o' | b'u' | b'x')] => (letter, 4),
            [letter @ (b'd' | b'o' | b'u' | b'x'), size @ (b'1' | b'2' | b'4' | b'8')] => {
                (letter, usize::from(size - b'0'))
            }
            _ => return refuse(format!("the type {}", show(text))),
        };
        Ok(Self { letter, size, shows_text: text.ends_with(b"z") })
    }

    fn digits(&self) -> usize {
        match self.letter {
            b'c' | b'o' => (self.size * 8).div_ceil(3),
            b'x' => self.size * 2,
            b'u' => (u64::MAX >> (64 - self.size * 8)).to_string().len(),
            _ => (i64::MIN >> (64 - self.size * 8)).to_string().len(),
        }
    }

    fn spell(&self, bytes: &[u8]) -> String {
        let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let (digits, spare) = (self.digits(), 64 - self.size * 8);
        match (self.letter, bytes[0]) {
            (b'c', 0) => r"\0".into(),
            (b'c', 7..=13 | b' '..=b'~') => escaped(bytes),
            (b'c' | b'o', _) => format!("{value:0digits$o}"),
            (b'x', _) => format!("{value:0digits$x}"),
            (b'u', _) => value.to_string(),
            _ => ((value << spare) as i64 >> spare).to_string(),
        }
    }
}

pub fn od(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "A|address-radix= t|format= N|read-bytes= j|skip-bytes= w|width? v|output-duplicates b c d o x",
    )?;
    let shorthands = [("b", "o1"), ("c", "c"), ("d", "u2"), ("o", "o2"), ("x", "x2")];
    let types = options.given.iter().filter_map(|&(name, value)| {
        let known = shorthands.iter().find(|known| known.0 == name);
        known.map(|known| known.1.as_bytes()).or((name == "t").then_some(value))
    });
    let mut layouts = types.map(Layout::parse).collect::<Result<Vec<_>>>()?;
    if layouts.is_empty() {
        layouts.push(Layout::parse(b"o2")?);
    }
    let setting = |name: &str, default: u64| options.value(name).map_or(Ok(default), c_number);
    let (mut offset, columns) = (setting("j", 0)?, setting("w", 16)? as usize);
    let fits = layouts.iter().all(|layout| columns.is_multiple_of(layout.size));
    let ([name], 1..=4096, true) = (&options.inputs()[..], columns, fits) else {
        return refuse("more than one file, or this width");
    };
    ["A", "N", "j", "w"].iter().try_for_each(|name| options.at_most_one(&[name]))?;
    refuse_if(name.starts_with(b"+") || cx.is_dir(name), "an offset or a directory")?;
    let radix = options.value("A").map_or(&b"o"[..], |word| &word[..word.len().min(1)]);
    invalid_if(!matches!(radix, b"d" | b"o" | b"x" | b"n"), "invalid output address radix")?;
    let address = |offset: u64| match radix {
        b"n" => String::new(),
        b"d" => format!("{offset:07}"),
        b"x" => format!("{offset:06x}"),
        _ => format!("{offset:07o}"),
    };
    let allowance = setting("N", u64::MAX)?.saturating_add(offset);
    let mut input = Input::require(cx, name)?;
    input.allowance = allowance;
    if io::copy(&mut (&mut input).take(offset), &mut io::sink())? < offset {
        return refuse("-j beyond the end of the input");
    }
    let widths = layouts.iter().map(|layout| (layout.digits() + 1) * (columns / layout.size));
    let row_width = widths.max().unwrap_or(0);
    let (mut row, mut previous, mut starred) = (Vec::new(), Vec::new(), false);
    while (&mut input).take(columns as u64).read_to_end(&mut row)? > 0 {
        let repeats = row == previous && !options.has("v");
        if repeats && !starred {
            cx.put(b"*\n")?;
        }
        for (index, layout) in layouts.iter().enumerate().filter(|_| !repeats) {
            let mut line = if index == 0 { address(offset) } else { " ".repeat(address(0).len()) };
            // The types line up, so a narrower one spreads its padding over the row.
            let fields = columns / layout.size;
            let edge = |field: usize| row_width - row_width * (fields - field) / fields;
            let start = line.len();
            for (field, bytes) in row.chunks(layout.size).enumerate() {
                line += &format!("{:>1$}", layout.spell(bytes), edge(field + 1) - edge(field));
            }
            if layout.shows_text {
                line = format!("{line:0$}  >{1}<", start + row_width, printable(&row));
            }
            writeln!(cx, "{line}")?;
        }
        (offset, starred) = (offset + row.len() as u64, repeats);
        previous = std::mem::take(&mut row);
    }
    if radix != b"n" {
        writeln!(cx, "{}", address(offset))?;
    }
    Ok(())
}
