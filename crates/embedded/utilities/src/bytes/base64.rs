//! base64.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use crate::context::{Cx, Result, invalid};
use crate::options::Options;
use crate::streams::Input;

const CODEC: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub fn base64(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "d|decode i|ignore-garbage w|wrap=")?;
    let [name] = options.inputs()[..] else { return invalid("extra operand") };
    let width = options.number("w")?.unwrap_or(76);
    let mut input = Input::require(cx, name)?;
    if options.has("d") {
        decode(cx, &mut input, options.has("i"))
    } else {
        encode(cx, &mut input, width)
    }
}

fn encode(cx: Cx<'_>, input: &mut Input<'_>, width: usize) -> Result {
    let (mut pending, mut column, mut more) = (Vec::new(), 0, true);
    while more {
        more = input.chunk()?.inspect(|chunk| pending.extend_from_slice(chunk)).is_some();
        let text =
            CODEC.encode(pending.drain(..pending.len() - if more { pending.len() % 3 } else { 0 }));
        let mut text = text.as_bytes();
        while width > 0
            && let Some(line) = text.split_off(..width - column)
        {
            cx.put_line(line, b'\n')?;
            column = 0;
        }
        cx.put(text)?;
        column += text.len();
    }
    Ok(cx.put(if width > 0 && column > 0 { b"\n" } else { b"" })?)
}

fn is_digit(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/".contains(byte)
}

fn decode(cx: Cx<'_>, input: &mut Input<'_>, skips_garbage: bool) -> Result {
    let mut pending = Vec::new();
    let mut damaged = false;
    while !damaged && let Some(chunk) = input.chunk()? {
        pending.extend(chunk.iter().filter(|&&byte| {
            if skips_garbage { is_digit(&byte) || byte == b'=' } else { byte != b'\n' }
        }));
        // Group by group, because padding may be followed by more data.
        let (mut used, mut plain) = (0, [0; 3]);
        while !damaged && let Some(group) = pending.get(used..used + 4) {
            match CODEC.decode_slice(group, &mut plain) {
                Ok(length) => used += cx.put(&plain[..length]).map(|()| 4)?,
                Err(_) => damaged = true,
            }
        }
        pending.drain(..used);
    }
    if pending.is_empty() {
        return Ok(());
    }
    let mut group: Vec<u8> = pending.into_iter().take(3).take_while(is_digit).collect();
    group.resize(4, b'=');
    cx.put(&CODEC.decode(group).unwrap_or_default())?;
    invalid("invalid input")
}
