//! iconv, between ASCII, Latin-1 and UTF-8, and to UTF-16LE.

use std::io::Write;

use crate::context::{Cx, Result, invalid_if, refuse, refuse_if, show};
use crate::options::Options;
use crate::streams::{Output, each_input, require_plain_operands};

#[derive(Clone, Copy)]
enum Encoding {
    /// One byte each for the characters up to this one.
    Narrow(u8),
    Utf8,
    Utf16,
}

fn encoding(cx: Cx<'_>, name: Option<&[u8]>) -> Result<Encoding> {
    let name = show(name.unwrap_or(if cx.is_utf8() { b"UTF-8" } else { b"ASCII" }));
    Ok(match &*name.to_ascii_uppercase() {
        "ASCII" | "US-ASCII" => Encoding::Narrow(0x7f),
        "LATIN1" | "ISO-8859-1" | "ISO8859-1" | "ISO_8859-1" | "ISO88591" => Encoding::Narrow(0xff),
        "UTF-8" | "UTF8" => Encoding::Utf8,
        "UTF-16LE" | "UTF16LE" => Encoding::Utf16,
        _ => return refuse(format!("the encoding {name}")),
    })
}

/// `None` stands for bytes that spell no character.
fn decode(from: Encoding, line: &[u8]) -> Vec<Option<char>> {
    if let Encoding::Narrow(last) = from {
        return line.iter().map(|&byte| (byte <= last).then_some(byte.into())).collect();
    }
    let parts = line.utf8_chunks().flat_map(|part| {
        part.valid().chars().map(Some).chain(part.invalid().first().map(|_| None))
    });
    parts.collect()
}

fn encode(to: Encoding, letter: char, bytes: &mut Vec<u8>) -> Option<()> {
    match to {
        Encoding::Narrow(last) => {
            bytes.push(u8::try_from(letter).ok().filter(|byte| *byte <= last)?)
        }
        Encoding::Utf8 => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
        Encoding::Utf16 => bytes
            .extend(letter.encode_utf16(&mut [0; 2]).iter().flat_map(|unit| unit.to_le_bytes())),
    }
    Some(())
}

pub fn iconv(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "f|from-code= t|to-code= o|output= c")?;
    let (from, to) = (encoding(cx, options.value("f"))?, encoding(cx, options.value("t"))?);
    refuse_if(matches!(from, Encoding::Utf16), "reading UTF-16")?;
    require_plain_operands(cx, &options.operands, true)?;
    let target = options.value("o").filter(|name| *name != b"-");
    // Held back when it goes to a file, which may be the input.
    let mut bytes = Vec::new();
    each_input(cx, &options.inputs(), |_, input| {
        while let Some(line) = input.raw_line(b'\n')? {
            // Even -c objects to input that ends inside a character.
            let last = line.utf8_chunks().last().filter(|_| matches!(from, Encoding::Utf8));
            let is_cut = last.is_some_and(|part| matches!(part.invalid(), [0xc2..=0xf4, ..]));
            let is_whole = decode(from, line).into_iter().all(|letter| {
                letter.and_then(|letter| encode(to, letter, &mut bytes)).is_some()
                    || options.has("c")
            }) && !is_cut;
            if target.is_none() {
                cx.put(&std::mem::take(&mut bytes))?;
            }
            refuse_if(!is_whole && target.is_some(), "-o with input that cannot be converted")?;
            invalid_if(!is_whole, "illegal input sequence")?;
        }
        Ok(())
    })?;
    if !bytes.is_empty() {
        refuse_if(cx.status.get() != 0, "-o with a missing input")?;
        let mut output = Output::require(cx, target)?;
        output.write_all(&bytes)?;
        output.flush()?;
    }
    Ok(())
}
