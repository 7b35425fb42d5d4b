//! seq and yes.

use crate::context::{BUFFER_BYTES, Cx, Result, invalid, invalid_if, refuse, refuse_if, show};
use crate::format::Conversion;
use crate::options::Options;

pub fn yes(cx: Cx<'_>) -> Result {
    let words = Options::parse(cx, "")?.operands;
    let line =
        [if words.is_empty() { b"y".to_vec() } else { words.join(&b' ') }, vec![b'\n']].concat();
    let block = line.repeat(BUFFER_BYTES.div_ceil(line.len()));
    loop {
        cx.put(&block)?;
    }
}

fn decimals(text: &str) -> usize {
    text.split_once('.').map_or(0, |(_, fraction)| fraction.len())
}

/// The number times ten to the `scale`, so that steps add up exactly.
fn scaled(text: &str, scale: usize) -> Result<i128> {
    if text.parse::<f64>().is_err() && !text.starts_with("0x") {
        return invalid(format!("invalid floating point argument: '{text}'"));
    }
    (text.replace('.', "") + &"0".repeat(scale - decimals(text)))
        .parse()
        .or_else(|_| refuse(format!("the number {text}")))
}

pub fn seq(cx: Cx<'_>) -> Result {
    let mut args = cx.args.to_vec();
    let is_negative = |at: &usize| matches!(args[*at][..], [b'-', b'0'..=b'9' | b'.', ..]);
    if let Some(at) = (0..args.len()).find(is_negative)
        && !args[..at].contains(&b"--".to_vec())
    {
        let before = Options::parse_from(&args[..at], "+ s|separator= f|format= w|equal-width");
        if before.is_ok_and(|before| before.operands.is_empty()) {
            args.insert(at, b"--".to_vec());
        }
    }
    let options = Options::parse_from(&args, "+ s|separator= f|format= w|equal-width")?;
    let texts: Vec<_> = options.required()?.iter().map(|it| show(it.trim_ascii_start())).collect();
    let (first, step, last): (&str, &str, &str) = match &texts[..] {
        [last] => ("1", "1", last),
        [first, last] => (first, "1", last),
        [first, step, last] => (first, step, last),
        _ => return invalid("extra operand"),
    };
    let precision = decimals(first).max(decimals(step));
    let scale = precision.max(decimals(last));
    refuse_if(scale > 18, "more than 18 decimals")?;
    refuse_if(first.starts_with('-') && first.parse() == Ok(0.0), "a negative zero")?;
    invalid_if(options.has("w") && options.has("f"), "-w and -f cannot be combined")?;
    let written_width = [first, last].map(|text| {
        let whole = text.trim_start_matches('+').split('.').next().unwrap_or_default();
        whole.len() + usize::from(matches!(whole, "" | "-"))
    });
    let width = if options.has("w") {
        written_width[0].max(written_width[1]) + precision + usize::from(precision > 0)
    } else {
        0
    };
    let (first, step, last) = (scaled(first, scale)?, scaled(step, scale)?, scaled(last, scale)?);
    invalid_if(step == 0, "invalid Zero increment value: '0'")?;
    // GNU counts up in small steps by digits, and otherwise in long doubles.
    let is_huge = scale == 0 && first.unsigned_abs() > u128::from(u64::MAX);
    refuse_if(is_huge && (first < 0 || !(1..=200).contains(&step)), "numbers beyond 64 bits")?;
    options.at_most_one(&["f"])?;
    let default = format!("%0{width}.{precision}f");
    let (before, conversion, letter, after) =
        split_format(options.value("f").unwrap_or(default.as_bytes()))?;
    let is_plain = scale == 0 && width == 0 && !options.has("f");
    let separator = options.value("s").unwrap_or(b"\n");
    if options.has("f") {
        // GNU adds the number past the last, if it is printed as the last would be.
        let count = (last.saturating_sub(first) / step).saturating_add(1);
        let beyond = count.saturating_mul(step).saturating_add(first);
        let [beyond, limit] = [beyond, last].map(|it| it as f64 / 10_f64.powi(scale as i32));
        let is_rounded_back = show(&conversion.number(letter, beyond)).trim().parse() == Ok(limit);
        refuse_if(is_rounded_back, "a format that rounds the number past the last back to it")?;
    }
    let values = std::iter::successors(Some(first), |value| value.checked_add(step));
    let mut end: &[u8] = b"";
    for value in values.take_while(|value| if step > 0 { *value <= last } else { *value >= last }) {
        cx.put(if end.is_empty() { b"" } else { separator })?;
        if is_plain {
            write!(cx, "{value}")?;
        } else {
            let near = value as f64 / 10_f64.powi(scale as i32);
            let text = conversion.number(letter, near);
            // GNU counts in long doubles, whose last digits and ties fall differently.
            let is_exact = value % 5_i128.pow(scale as u32) == 0 && value.abs() < 1 << 53;
            let is_sure = is_exact
                || (!options.has("f") && value.abs() < 1 << 50)
                || [near.next_down(), near.next_up()]
                    .iter()
                    .all(|it| conversion.number(letter, *it) == text);
            refuse_if(!is_sure, "a number whose last digit depends on rounding")?;
            cx.put(&[before, &text, after].concat())?;
        }
        end = b"\n";
    }
    Ok(cx.put(end)?)
}

fn split_format(format: &[u8]) -> Result<(&[u8], Conversion, u8, &[u8])> {
    let [before, mut rest] = format.split(|&byte| byte == b'%').collect::<Vec<_>>()[..] else {
        return refuse("a format without exactly one %");
    };
    let conversion = Conversion::take(&mut rest);
    match rest {
        [letter, after @ ..] if b"efgEFG".contains(letter) => {
            Ok((before, conversion, *letter, after))
        }
        _ => refuse(format!("the format '{}'", show(format))),
    }
}
