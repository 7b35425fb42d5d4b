//! tr, which works on bytes in every locale.

use crate::context::{Cx, Result, invalid, invalid_if, refuse, refuse_if, show};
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
    let (translates, complements) = (second.is_some() && !delete, options.has("c"));
    let (mut from, classes) = expand_set(first, None)?;
    if complements {
        from = (0..=255).filter(|byte| !from.contains(byte)).collect();
    }
    let to = second.map(|set| expand_set(set, translates.then_some(from.len()))).transpose()?;
    if let Some((to, targets)) = to.as_ref().filter(|_| translates) {
        let is_case = |name: &[u8]| name == b"upper" || name == b"lower";
        let is_paired = |(at, name): &(usize, &[u8])| {
            is_case(name) && classes.iter().any(|class| class.0 == *at && is_case(class.1))
        };
        let pads_class = from.len() > to.len() && second.is_some_and(|set| set.ends_with(b":]"));
        let is_odd = !targets.iter().all(is_paired) || (!targets.is_empty() && pads_class);
        refuse_if(is_odd, "a class in the second set, other than to change case")?;
        let is_one =
            to.iter().all(|byte| *byte == to[0]) && to.len() <= from.len() && !options.has("t");
        let is_unordered = complements && !classes.is_empty();
        refuse_if(is_unordered && !is_one, "mapping what a class lacks to several characters")?;
    }
    let to = to.map(|(bytes, _)| bytes);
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

/// Where each class begins in a set, and its name.
type Classes<'a> = Vec<(usize, &'a [u8])>;

/// Only a set that is translated to has a `length`, up to which `[x*]` fills it.
fn expand_set(mut text: &[u8], length: Option<usize>) -> Result<(Vec<u8>, Classes<'_>)> {
    let is_large = |it: &[u8]| matches!(it, [b'\\', b'4'..=b'7', b'0'..=b'7', b'0'..=b'7']);
    refuse_if(text.windows(4).any(is_large), "an octal escape above \\377")?;
    let (mut set, mut classes, mut filler) = (Vec::new(), Vec::new(), None);
    while !text.is_empty() {
        if let Some(rest) = text.strip_prefix(b"[:").filter(|rest| !rest.starts_with(b"*"))
            && let Some(end) = memchr::memmem::find(rest, b":]")
        {
            let member = class(&rest[..end])?;
            refuse_if(filler.is_some(), "a class after [x*]")?;
            classes.push((set.len(), &rest[..end]));
            set.extend((0..=255).filter(member));
            text = &rest[end + 2..];
            continue;
        }
        if let [b'[', b'=', byte, b'=', b']', rest @ ..] = text {
            invalid_if(length.is_some(), "[=c=] may not appear in string2 when translating")?;
            set.push(*byte);
            text = rest;
            continue;
        }
        if let Some(mut rest) = text.strip_prefix(b"[") {
            let byte = take_byte(&mut rest);
            if let Some(rest) = rest.strip_prefix(b"*]") {
                invalid_if(length.is_none() || filler.is_some(), "[c*] may not appear here")?;
                (filler, text) = (Some((set.len(), byte)), rest);
                continue;
            } else if rest.starts_with(b"*") && rest.contains(&b']') {
                return refuse("a counted repeat in a set");
            } else if byte == b'=' && memchr::memmem::find(rest, b"=]").is_some() {
                return refuse("[=c=] with anything but one plain character");
            }
        }
        let first = take_byte(&mut text);
        let mut last = first;
        if let [b'-', _, ..] = text {
            text = &text[1..];
            last = take_byte(&mut text);
        }
        invalid_if(last < first, "range-endpoints are in reverse collating sequence order")?;
        set.extend(first..=last);
    }
    if let Some(((at, byte), length)) = filler.zip(length) {
        set.splice(at..at, vec![byte; length.saturating_sub(set.len())]);
    }
    Ok((set, classes))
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
