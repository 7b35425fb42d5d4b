//! numfmt, for whole numbers.

use crate::context::{Cx, Result, refuse, show};
use crate::options::Options;
use crate::streams::{Input, chomp};

const UNITS: [&str; 7] = ["", "K", "M", "G", "T", "P", "E"];

fn read(text: &str, from: &[u8]) -> Option<u128> {
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    if digits.starts_with('+') || digits.ends_with('.') {
        return None;
    } else if unit.is_empty() {
        let takes_plain = matches!(from, b"none" | b"si" | b"iec" | b"auto");
        return digits.parse::<u64>().ok().filter(|_| takes_plain).map(u128::from);
    }
    let (base, unit) = match (from, unit.strip_suffix('i')) {
        (b"si" | b"auto", None) => (1000_u128, unit),
        (b"iec", None) => (1024, unit),
        (b"iec-i" | b"auto", Some(unit)) => (1024, unit),
        _ => return None,
    };
    let scale = base.pow(UNITS.iter().position(|known| *known == unit)? as u32);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let scaled = u128::from(format!("{whole}{fraction}").parse::<u64>().ok()?) * scale;
    Some(scaled.div_ceil(10_u128.checked_pow(fraction.len() as u32)?))
}

/// Rounded up, with one decimal below ten.
fn spell(value: u128, to: &[u8]) -> Option<String> {
    let base: u128 = match to {
        b"none" => return (value < 10_u128.pow(19)).then(|| value.to_string()),
        b"si" => 1000,
        b"iec" | b"iec-i" => 1024,
        _ => return None,
    };
    let power = (0..7).find(|power| value.div_ceil(base.pow(*power)) < base)?;
    let (scale, unit) = (base.pow(power), UNITS[power as usize]);
    let mark = if to == b"iec-i" { "i" } else { "" };
    Some(match (value * 10).div_ceil(scale) {
        _ if power == 0 => value.to_string(),
        tenths @ ..100 => format!("{}.{}{unit}{mark}", tenths / 10, tenths % 10),
        _ => format!("{}{unit}{mark}", value.div_ceil(scale)),
    })
}

pub fn numfmt(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "from= to= suffix=")?;
    let [from, to] = ["from", "to"].map(|name| options.value(name).unwrap_or(b"none"));
    let suffix = show(options.value("suffix").unwrap_or_default());
    let convert = |line: &[u8], end: &[u8]| -> Result {
        let (first, rest) =
            line.split_at(line.iter().position(|byte| *byte == b' ').unwrap_or(line.len()));
        let first = show(first);
        let value = read(first.strip_suffix(&*suffix).unwrap_or(&first), from);
        let Some(text) = value.and_then(|value| spell(value, to)) else {
            return refuse(format!("converting '{}' in this way", show(line)));
        };
        Ok(cx.put(&[text.as_bytes(), suffix.as_bytes(), rest, end].concat())?)
    };
    if options.operands.is_empty() {
        let mut input = Input::require(cx, b"-")?;
        while let Some(line) = input.raw_line(b'\n')? {
            let text = chomp(line, b'\n');
            convert(text, &line[text.len()..])?;
        }
    }
    options.operands.iter().try_for_each(|operand| convert(operand, b"\n"))
}
