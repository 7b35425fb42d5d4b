//! sort, in memory.

use std::cmp::Ordering;
use std::io::Write;

use super::sort_order::{Key, MODIFIERS, is_beyond_doubles, is_nan};
use crate::context::{Cx, Result, Stop, invalid, invalid_if, refuse_if, show};
use crate::options::Options;
use crate::streams::{Input, Output};

const OPTIONS: &str = "b|ignore-leading-blanks d|dictionary-order f|ignore-case g|general-numeric-sort h|human-numeric-sort
    i|ignore-nonprinting M|month-sort n|numeric-sort r|reverse V|version-sort k|key= t|field-separator= u|unique s|stable
    o|output= c|check C m|merge z|zero-terminated S|buffer-size= T|temporary-directory= parallel=";

pub fn sort(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, OPTIONS)?;
    options.at_most_one(&["c", "C", "o"])?;
    options.at_most_one(&["t"])?;
    refuse_if(options.operands.iter().any(|name| name.starts_with(b"+")), "a key such as +1")?;
    options.number::<std::num::NonZeroUsize>("parallel")?;
    let is_size = |text: &[u8]| text.first().is_some_and(u8::is_ascii_digit);
    invalid_if(!options.value("S").is_none_or(is_size), "invalid -S argument")?;
    let checks = options.has("c") || options.has("C");
    invalid_if(checks && options.operands.len() > 1, "extra operand not allowed with -c")?;
    let letters: Vec<u8> = options
        .given
        .iter()
        .filter(|(name, _)| MODIFIERS.contains(name))
        .map(|(name, _)| name.as_bytes()[0])
        .collect();
    let mut keys = options.values("k").into_iter().map(Key::parse).collect::<Result<Vec<_>>>()?;
    if keys.is_empty() && letters.iter().any(|&letter| letter != b'r') {
        keys.push(Key::default());
    }
    keys.iter_mut().try_for_each(|key| key.inherit(&letters))?;
    let tab = match options.value("t") {
        None => None,
        Some(br"\0") => Some(0),
        Some([tab]) => Some(*tab),
        Some(tab) => return invalid(format!("multi-character tab '{}'", show(tab))),
    };
    let (end, unique, reverse) = (options.line_end(), options.has("u"), options.has("r"));
    let breaks_ties = keys.is_empty() || !(unique || options.has("s"));
    let compare = |left: &[u8], right: &[u8]| {
        let by_keys = keys
            .iter()
            .map(|key| key.compare(key.extract(left, tab), key.extract(right, tab)))
            .find(|order| order.is_ne());
        by_keys.unwrap_or_else(|| match (breaks_ties, reverse) {
            (false, _) => Ordering::Equal,
            (true, false) => left.cmp(right),
            (true, true) => right.cmp(left),
        })
    };

    let (mut text, mut file_starts) = (Vec::new(), Vec::new());
    for name in options.inputs() {
        file_starts.push(text.len());
        let mut input = Input::require(cx, name)?;
        while let Some(chunk) = input.chunk()? {
            text.extend_from_slice(chunk);
        }
        text.extend(text.last().is_some_and(|&last| last != end).then_some(end));
    }
    let mut start = 0;
    let mut lines: Vec<&[u8]> = memchr::memchr_iter(end, &text)
        .map(|at| &text[std::mem::replace(&mut start, at + 1)..at])
        .collect();

    for key in keys.iter().filter(|key| key.is_general()) {
        let is_beyond = lines.iter().any(|line| is_beyond_doubles(key.extract(line, tab)));
        refuse_if(is_beyond, "-g on a number that a double cannot hold")?;
        let mut nans = lines.iter().filter(|line| is_nan(key.extract(line, tab)));
        refuse_if(options.has("u") && nans.nth(1).is_some(), "-g and -u on several NaNs")?;
    }
    // Sorting gives what merging would, as long as each input is in order.
    for pair in lines.windows(2).take_while(|_| options.has("m") && !checks) {
        let is_first = || file_starts.contains(&(pair[1].as_ptr().addr() - text.as_ptr().addr()));
        refuse_if(compare(pair[0], pair[1]).is_gt() && !is_first(), "-m on unsorted input")?;
    }
    if checks {
        let is_misplaced = |pair: &[&[u8]]| {
            compare(pair[0], pair[1]) >= if unique { Ordering::Equal } else { Ordering::Greater }
        };
        let Some(at) = lines.windows(2).position(is_misplaced) else { return Ok(()) };
        if options.has("c") {
            let (name, line) = (show(options.inputs()[0]), show(lines[at + 1]));
            cx.warn(format_args!("{name}:{}: disorder: {line}", at + 2));
        }
        return Err(Stop::Exit(1));
    }
    if keys.is_empty() {
        lines.sort_unstable();
        if reverse {
            lines.reverse();
        }
    } else {
        lines.sort_by(|left, right| compare(left, right));
    }
    if unique {
        lines.dedup_by(|next, kept| compare(kept, next).is_eq());
    }
    let mut output = Output::require(cx, options.value("o"))?;
    for line in lines {
        output.write_all(line)?;
        output.write_all(&[end])?;
    }
    Ok(output.flush()?)
}
