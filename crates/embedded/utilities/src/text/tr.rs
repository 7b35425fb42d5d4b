//! tr, which works on bytes in every locale.

use crate::context::{Cx, Result, invalid, refuse, show};
use crate::format::take_escape;
use crate::options::Options;
use crate::streams::Input;

pub fn tr(cx: Cx<'_>) -> Result {
    let options =
        Options::parse(cx, "+ c|C|complement d|delete s|squeeze-repeats t|truncate-set1")?;
    let (delete, squeeze) = (options.has("d"), options.has("s"));
    let (first, second) = match options.operands[..] {
        [first] if delete != squeeze => (first, None),
        [first, second] if squeeze || !delete => (first, Some(second)),
        _ => return invalid("wrong number of operands"),
    };
    let mut from = expand_set(first, 0)?;
    if options.has("c") {
        from = (0..=255).filter(|byte| !from.contains(byte)).collect();
    }
    let to = second.map(|set| expand_set(set, from.len())).transpose()?;
    let (mut map, mut squeezed): ([Option<u8>; 256], _) =
        (std::array::from_fn(|byte| Some(byte as u8)), [false; 256]);
    for (index, &byte) in from.iter().enumerate() {
        match &to {
            _ if delete => map[usize::from(byte)] = None,
            Some(to) if index < to.len() || !options.has("t") => {
                match to.get(index).or(to.last()) {
                    Some(&new) => map[usize::from(byte)] = Some(new),
                    None => return invalid("when not truncating set1, string2 must be non-empty"),
                }
            }
            _ => {}
        }
    }
    to.as_ref().unwrap_or(&from).iter().for_each(|&byte| squeezed[usize::from(byte)] = squeeze);
    let (mut input, mut out, mut previous) = (Input::open(cx, b"-")?, Vec::new(), None);
    while let Some(chunk) = input.chunk()? {
        out.clear();
        let mapped = chunk.iter().filter_map(|&byte| map[usize::from(byte)]);
        out.extend(
            mapped.filter(|&byte| {
                previous.replace(byte) != Some(byte) || !squeezed[usize::from(byte)]
            }),
        );
        cx.put(&out)?;
    }
    Ok(())
}

fn take_byte(text: &mut &[u8]) -> u8 {
    match text.split_off_first() {
        Some(b'\\') => {
            take_escape(text).or_else(|| text.split_off_first().copied()).unwrap_or(b'\\')
        }
        byte => byte.copied().unwrap_or_default(),
    }
}

/// `[x*]` fills the set up to `length`.
fn expand_set(mut text: &[u8], length: usize) -> Result<Vec<u8>> {
    let (mut set, mut filler) = (Vec::new(), None);
    while !text.is_empty() {
        if let Some(rest) = text.strip_prefix(b"[:")
            && let Some(end) = memchr::memmem::find(rest, b":]")
        {
            let member = class(&rest[..end])?;
            set.extend((0..=255).filter(member));
            text = &rest[end + 2..];
            continue;
        }
        if let [b'[', b'=', byte, b'=', b']', rest @ ..] = text {
            set.push(*byte);
            text = rest;
            continue;
        }
        if let Some(mut rest) = text.strip_prefix(b"[") {
            let byte = take_byte(&mut rest);
            if let Some(rest) = rest.strip_prefix(b"*]") {
                (filler, text) = (Some((set.len(), byte)), rest);
                continue;
            } else if matches!(rest, [b'*', b'0'..=b'9', ..]) {
                return refuse("a counted repeat in a set");
            }
        }
        let first = take_byte(&mut text);
        let mut last = first;
        if let [b'-', _, ..] = text {
            text = &text[1..];
            last = take_byte(&mut text);
        }
        if last < first {
            return invalid("range-endpoints are in reverse collating sequence order");
        }
        set.extend(first..=last);
    }
    if let Some((at, byte)) = filler {
        set.splice(at..at, vec![byte; length.saturating_sub(set.len())]);
    }
    Ok(set)
}

fn class(name: &[u8]) -> Result<fn(&u8) -> bool> {
    Ok(match name {
        b"alnum" => u8::is_ascii_alphanumeric,
        b"alpha" => u8::is_ascii_alphabetic,
        b"blank" => |byte| b" \t".contains(byte),
        b"cntrl" => u8::is_ascii_control,
        b"digit" => u8::is_ascii_digit,
        b"graph" => u8::is_ascii_graphic,
        b"lower" => u8::is_ascii_lowercase,
        b"print" => |byte| (b' '..=b'~').contains(byte),
        b"punct" => u8::is_ascii_punctuation,
        b"space" => |byte| matches!(byte, 9..=13 | b' '),
        b"upper" => u8::is_ascii_uppercase,
        b"xdigit" => u8::is_ascii_hexdigit,
        _ => return invalid(format!("invalid character class '{}'", show(name))),
    })
}
