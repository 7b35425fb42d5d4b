//! xargs. With `-P` the commands still run one at a time, which is one of the orders that it allows.

use crate::context::{Cx, Result, Stop, invalid};
use crate::format::{replace_all, unescape};
use crate::options::{Options, number};
use crate::streams::Input;

/// The size of command line at which GNU starts another.
pub const LINE_BYTES: usize = 128 * 1024;

pub fn xargs(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "+ 0|null a|arg-file= d|delimiter= I= i|replace? L|max-lines= n|max-args= P|max-procs= r|no-run-if-empty t|verbose",
    )?;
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
        Some(_) => return invalid("the delimiter must be a single character"),
    };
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
    while let Some(line) = input.line(delimiter.unwrap_or(b'\n'))? {
        let (words, unmatched) = if delimiter.is_some() {
            (vec![line.to_vec()], None)
        } else {
            split_words(line, mark.is_none())
        };
        lines += usize::from(!words.is_empty() && (delimiter.is_some() || !line.ends_with(b" ")));
        for word in words {
            if !items.is_empty() && bytes + word.len() >= LINE_BYTES {
                run(&mut items)?;
            }
            bytes = word.len() + 1 + if items.is_empty() { base_bytes } else { bytes };
            any = true;
            items.push(word);
            if items.len() == most_items {
                run(&mut items)?;
            }
        }
        if (lines == most_lines || unmatched.is_some()) && !items.is_empty() {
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
    match cx.spawn(command)? {
        0 => {}
        255 => return Err(Stop::Exit(124)),
        141 => return Err(Stop::Exit(125)),
        status @ (126 | 127) => return Err(Stop::Exit(status)),
        _ => cx.status.set(123),
    }
    Ok(())
}

/// The finished words of a line, and the quote that is left open, if any.
fn split_words(line: &[u8], blanks_separate: bool) -> (Vec<Vec<u8>>, Option<u8>) {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = line.trim_ascii_start().iter().copied();
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            (Some(open), _) if open == byte => quote = None,
            (None, b'"' | b'\'') => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (None, b' ' | b'\t') if blanks_separate => words.extend(word.take()),
            (None, b'\\') => word.get_or_insert_default().extend(bytes.next()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word.filter(|_| quote.is_none()));
    (words, quote)
}
