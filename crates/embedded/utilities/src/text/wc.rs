//! wc.

use runward_workspace::metadata_of;

use crate::context::{Cx, Result, refuse_if};
use crate::format::quoted_if_special;
use crate::options::Options;
use crate::streams::{Input, is_device};

const COLUMNS: [&str; 5] = ["l", "w", "m", "c", "L"];
type Counts = [usize; 5];

pub fn wc(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "l|lines w|words m|chars c|bytes L|max-line-length")?;
    let shown =
        COLUMNS.map(|flag| options.has(flag) || (options.given.is_empty() && "lwc".contains(flag)));
    let names = options.inputs();
    let width = if names.len() == 1 && shown.iter().filter(|shown| **shown).count() == 1 {
        1
    } else {
        width(cx, &names)
    };
    let print = |counts: Counts, name: Option<&[u8]>| {
        let cells = counts
            .iter()
            .zip(shown)
            .filter(|(_, shown)| *shown)
            .map(|(count, _)| format!("{count:width$}").into_bytes());
        let name =
            name.map(|it| if it.contains(&b'\n') { quoted_if_special(it) } else { it.to_vec() });
        cx.put_line(&cells.chain(name).collect::<Vec<_>>().join(&b' '), b'\n')
    };
    let mut total = Counts::default();
    for name in &names {
        let counts = match cx.check("", name, Input::open(cx, name)) {
            Some(mut input) => count(&mut input, shown, cx.is_utf8())?,
            None if cx.is_dir(name) => Counts::default(),
            None => continue,
        };
        print(counts, (!options.operands.is_empty()).then_some(name))?;
        total = std::array::from_fn(|at| {
            if COLUMNS[at] == "L" { total[at].max(counts[at]) } else { total[at] + counts[at] }
        });
    }
    if names.len() > 1 {
        print(total, Some(b"total"))?;
    }
    Ok(())
}

fn width(cx: Cx<'_>, names: &[&[u8]]) -> usize {
    let (mut bytes, mut least) = (0, 1);
    for name in names {
        let stdin = cx.stdin_file().filter(|_| *name == b"-");
        match stdin.map_or_else(|| cx.stat(name, true), metadata_of) {
            Ok(found) if found.is_file() => bytes += found.len(),
            Err(_) if *name != b"-" && !is_device(name) => {}
            _ => least = 7,
        }
    }
    bytes.to_string().len().max(least)
}

fn count(input: &mut Input<'_>, shown: [bool; 5], utf8: bool) -> Result<Counts> {
    let [wants_lines, wants_words, wants_chars, _, wants_longest] = shown;
    if let Some(file) = input.regular()
        && shown == [false, false, false, true, false]
    {
        return Ok([0, 0, 0, file.limit() as usize, 0]);
    }
    let (mut lines, mut chars, mut bytes, mut longest, mut column) = (0, 0, 0, 0, 0);
    let mut words = Words::default();
    let mut partial = Vec::new();
    while let Some(chunk) = input.chunk()? {
        bytes += chunk.len();
        lines += if wants_lines { memchr::memchr_iter(b'\n', chunk).count() } else { 0 };
        if utf8
            && (wants_words || wants_chars || wants_longest)
            && !(chunk.is_ascii() && partial.is_empty())
        {
            refuse_if(wants_longest, "-L on text that is not ASCII, in a UTF-8 locale")?;
            let joined = [&partial, chunk].concat();
            for piece in joined.utf8_chunks() {
                for letter in piece.valid().chars() {
                    chars += 1;
                    let prints = !letter.is_control() && !matches!(letter, '\u{2028}' | '\u{2029}');
                    words.step(letter.is_whitespace() && (prints || letter.is_ascii()), prints);
                }
                partial = piece.invalid().to_vec();
            }
            continue;
        }
        chars += chunk.len();
        if wants_words {
            words.scan(chunk);
        }
        for byte in chunk.iter().take_while(|_| wants_longest) {
            column = match byte {
                b'\n' | b'\r' | 0x0c => 0,
                b'\t' => column / 8 * 8 + 8,
                b' '..=b'~' => column + 1,
                _ => column,
            };
            longest = longest.max(column);
        }
    }
    Ok([lines, words.count, chars, bytes, longest])
}

/// A character that is neither space nor printable neither starts a word nor ends one.
#[derive(Default)]
struct Words {
    count: usize,
    inside: bool,
}

impl Words {
    fn step(&mut self, space: bool, printable: bool) {
        let inside = !space & (printable | self.inside);
        self.count += usize::from(inside & !self.inside);
        self.inside = inside;
    }

    fn scan(&mut self, chunk: &[u8]) {
        for byte in chunk {
            self.step((*byte == b' ') | (9..=13).contains(byte), (b' '..=b'~').contains(byte));
        }
    }
}
