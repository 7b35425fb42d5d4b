//! split.

use std::io::Write;

use crate::context::{Cx, Result, invalid, invalid_if, refuse_if, show};
use crate::options::{Options, number, size};
use crate::paths::identity;
use crate::streams::{Input, Output};

/// Without a fixed length, the last symbol is kept to announce longer suffixes, so that names stay in order.
fn suffix(mut index: usize, symbols: &[u8], fixed: Option<u32>) -> Result<Vec<u8>> {
    let (base, mut text, mut length) = (symbols.len(), Vec::new(), fixed.unwrap_or(2));
    while fixed.is_none()
        && let Some(rest) = index.checked_sub((base - 1) * base.pow(length - 1))
    {
        text.push(symbols[base - 1]);
        (index, length) = (rest, length + 1);
    }
    invalid_if(index >= base.saturating_pow(length), "output file suffixes exhausted")?;
    text.extend((0..length).rev().map(|place| symbols[index / base.saturating_pow(place) % base]));
    Ok(text)
}

pub fn split(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "# l|lines= b|bytes= a|suffix-length= d|numeric-suffixes additional-suffix=",
    )?;
    let (source, prefix): (&[u8], &[u8]) = match options.operands[..] {
        [] => (b"-", b"x"),
        [source] => (source, b"x"),
        [source, prefix] => (source, prefix),
        _ => return invalid("extra operand"),
    };
    let (unit, amount) = options.last(&["l", "b", "#"]).unwrap_or(("l", b"1000"));
    options.at_most_one(&["l", "b", "#"])?;
    let amount = if unit == "b" { size(amount)? } else { number(amount)? };
    let length = options.number::<u32>("a")?;
    invalid_if(amount == 0, "one size above 0 is needed")?;
    refuse_if(length.is_some_and(|length| !(1..=255).contains(&length)), "this suffix length")?;
    let symbols: &[u8] =
        if options.has("d") { b"0123456789" } else { b"abcdefghijklmnopqrstuvwxyz" };
    let ending = options.value("additional-suffix").unwrap_or_default();
    let (mut input, mut index) = (Input::require(cx, source)?, 0);
    let original = input.metadata().as_ref().map(identity);
    while !input.at_end()? {
        let name = [prefix, &suffix(index, symbols, length)?, ending].concat();
        if cx.stat(&name, true).is_ok_and(|found| Some(identity(&found)) == original) {
            return invalid(format!("'{}' would overwrite input; aborting", show(&name)));
        }
        let (mut output, mut left) = (Output::require(cx, Some(&name))?, amount);
        while left > 0
            && let Some(part) =
                if unit == "b" { input.chunk_up_to(left)? } else { input.raw_line(b'\n')? }
        {
            output.write_all(part)?;
            left -= if unit == "b" { part.len() } else { 1 };
        }
        output.flush()?;
        index += 1;
    }
    Ok(())
}
