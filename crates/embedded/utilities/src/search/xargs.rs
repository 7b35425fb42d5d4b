//! xargs. With `-P` the commands still run one at a time, which is one of the orders that it allows.

use crate::context::{Cx, Result, Stop, invalid, invalid_if, refuse, refuse_if, show};
use crate::format::{replace_all, unescape};
use crate::options::{Options, number};
use crate::streams::{Input, chomp};

/// The size of command line at which GNU starts another.
pub const LINE_BYTES: usize = 128 * 1024;

const OPTIONS: &str = "+ 0|null a|arg-file= d|delimiter= I= i|replace? L= n|max-args= P|max-procs= r|no-run-if-empty t|verbose";

/// Whether the items come from a file, which leaves stdin to the commands.
pub fn xargs_has_list(args: &[Vec<u8>]) -> bool {
    Options::read(args, OPTIONS)
        .is_ok_and(|options| options.value("a").is_some_and(|name| name != b"-"))
}

pub fn xargs(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, OPTIONS)?;
    let (mut mark, mut most_items, mut most_lines): (Option<&[u8]>, _, _) =
        (None, usize::MAX, usize::MAX);
    for &(name, value) in &options.given {
        match name {
            "I" | "i" => {
                (mark, most_items, most_lines) =
                    (Some(if value.is_empty() { b"{}" } else { value }), 1, usize::MAX)
            }
            "n" if mark.is_some() && value == b"1" => {}
            "n" => {
                (mark, most_items, most_lines) =
                    (None, number::<std::num::NonZeroUsize>(value)?.get(), usize::MAX)
            }
            "L" => {
                (mark, most_items, most_lines) =
                    (None, usize::MAX, number::<std::num::NonZeroUsize>(value)?.get())
            }
            _ => {}
        }
    }
    let delimiter = match options.last(&["0", "d"]).map(|(name, value)| (name, unescape(value))) {
        None => None,
        Some(("0", _)) => Some(0),
        Some((_, value)) if value.len() == 1 => Some(value[0]),
        Some((_, value)) => return refuse(format!("the delimiter '{}'", show(&value))),
    };
    options.at_most_one(&["d", "0"])?;
    options.number::<u32>("P")?;
    refuse_if(options.values("I").iter().any(|mark| mark.is_empty()), "an empty -I")?;
    refuse_if(options.value("a").is_some_and(|name| cx.is_dir(name)), "-a with a directory")?;
    let base =
        if options.operands.is_empty() { vec![&b"echo"[..]] } else { options.operands.clone() };
    let run = |items: &mut Vec<Vec<u8>>| {
        let mut command: Vec<Vec<u8>> = base.iter().map(|word| word.to_vec()).collect();
        match mark {
            Some(mark) => {
                command[1..].iter_mut().for_each(|word| *word = replace_all(word, mark, &items[0]))
            }
            None => command.append(items),
        }
        items.clear();
        run_one(cx, &command, options.has("t"))
    };
    let mut input = Input::require(cx, options.value("a").unwrap_or(b"-"))?;
    let base_bytes: usize = base.iter().map(|word| word.len() + 1).sum();
    let (mut items, mut bytes, mut lines, mut any) = (Vec::new(), base_bytes, 0, false);
    let mut splitter = Splitter { at_blanks: mark.is_none(), ..Splitter::default() };
    loop {
        let line = input.raw_line(delimiter.unwrap_or(b'\n'))?;
        let (words, ends_line) = match (line, delimiter) {
            (Some(line), Some(end)) => (vec![chomp(line, end).to_vec()], true),
            (Some(line), None) => splitter.split(line),
            (None, _) => match splitter.word.take().filter(|word| !word.is_empty()) {
                Some(word) if splitter.quote.is_none() => (vec![word], true),
                Some(_) => (Vec::new(), true),
                None => break,
            },
        };
        lines += usize::from(ends_line);
        for mut word in words {
            word.truncate(memchr::memchr(0, &word).unwrap_or(word.len()));
            if !items.is_empty() && bytes + word.len() >= LINE_BYTES {
                refuse_if(most_lines != usize::MAX, "-L with more than fits one command")?;
                run(&mut items)?;
            }
            bytes = word.len() + 1 + if items.is_empty() { base_bytes } else { bytes };
            invalid_if(bytes > LINE_BYTES, "argument line too long")?;
            any = true;
            items.push(word);
            if items.len() == most_items {
                run(&mut items)?;
            }
        }
        let unmatched = splitter.quote.filter(|_| ends_line);
        let is_due =
            if unmatched.is_some() { most_lines == usize::MAX } else { lines == most_lines };
        if is_due && !items.is_empty() {
            lines = 0;
            run(&mut items)?;
        }
        if let Some(quote) = unmatched {
            let kind = if quote == b'"' { "double" } else { "single" };
            return invalid(format!(
                "unmatched {kind} quote; quotes are special unless you use -0"
            ));
        }
    }
    if !items.is_empty() || !(any || mark.is_some() || options.has("r")) {
        run(&mut items)?;
    }
    Ok(())
}

fn run_one(cx: Cx<'_>, command: &[Vec<u8>], verbose: bool) -> Result {
    if verbose {
        cx.put_error(&[command.join(&b' '), vec![b'\n']].concat());
    }
    let look_up = [&b"/usr/bin/which"[..], b"--", &command[0]].map(Vec::from);
    match cx.spawn(command)? {
        0 => {}
        255 => {
            cx.warn(format_args!("{}: exited with status 255; aborting", show(&command[0])));
            return Err(Stop::Exit(124));
        }
        129..=143 => return Err(Stop::Exit(125)),
        status @ (126 | 127) if cx.spawn_into(&look_up, &mut std::io::sink()) != 0 => {
            return Err(Stop::Exit(status));
        }
        _ => cx.status.set(123),
    }
    Ok(())
}

#[derive(Default)]
struct Splitter {
    at_blanks: bool,
    /// Unfinished, because of a backslash before the newline, an open quote, or the end of the input.
    word: Option<Vec<u8>>,
    quote: Option<u8>,
}

impl Splitter {
    /// The finished words, and whether this counts as a line. After a blank, a line goes on.
    fn split(&mut self, line: &[u8]) -> (Vec<Vec<u8>>, bool) {
        let (mut words, mut bytes) = (Vec::new(), line.iter().copied());
        while let Some(byte) = bytes.next() {
            match (self.quote, byte) {
                (Some(_), b'\n') => return (words, true),
                (Some(open), _) if open == byte => self.quote = None,
                (None, 9..=13 | b' ') if self.word.is_none() => {}
                (None, b'\n') => {
                    words.extend(self.word.take());
                    return (words, !matches!(line, [.., b' ' | b'\t', _]));
                }
                (None, b'"' | b'\'') => {
                    self.quote = Some(byte);
                    self.word.get_or_insert_default();
                }
                (None, b' ' | b'\t') if self.at_blanks => words.extend(self.word.take()),
                (None, b'\\') => self.word.get_or_insert_default().extend(bytes.next()),
                _ => self.word.get_or_insert_default().push(byte),
            }
        }
        (words, false)
    }
}
