//! `echo` and `printf`.

use std::str::FromStr;

use bigdecimal::{BigDecimal, RoundingMode};

use crate::flow::Outcome;
use crate::shell::Shell;
use crate::syntax::escapes::{self, Dialect};
use crate::syntax::{Parser, is_name};
use crate::{Bytes, commands, lossy, number};

const MAX_WIDTH: usize = 1 << 28;
const MAX_EXPONENT: i64 = 4000;

pub fn echo(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let is_flags = |word: &&Bytes| matches!(&word[..], [b'-', letters @ ..] if !letters.is_empty() && letters.iter().all(|letter| b"neE".contains(letter)));
    let (flags, words) = words[1..].split_at(words[1..].iter().take_while(is_flags).count());
    let (flags, mut text) = (flags.concat(), words.join(&b' '));
    let mut ends_line = !flags.contains(&b'n');
    if flags.iter().rfind(|letter| b"eE".contains(letter)) == Some(&b'e') {
        ends_line &= escapes::decode(
            &std::mem::take(&mut text),
            Dialect::Echo,
            shell.is_unicode(),
            &mut text,
        );
    }
    text.extend(ends_line.then_some(b'\n'));
    shell.print(text)
}

pub fn printf(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    if let Some([b'-', letter, ..]) = words.get(1).map(Vec::as_slice).filter(|word| *word != b"--")
        && *letter != b'v'
    {
        return shell.fail(2, format_args!("printf: -{}: invalid option", char::from(*letter)));
    }
    let flags = shell.flags(words, "+v=")?;
    let [format, arguments @ ..] = &flags.operands[..] else {
        return shell.fail(2, "printf: usage: printf format [arguments]");
    };
    if flags.value("v").is_some_and(|name| {
        !Parser::new(name).reference().is_some_and(|found| is_name(found.name.as_bytes()))
    }) {
        return shell.fail(2, "printf: -v: not a valid identifier");
    }
    let is_past_unicode = |word: &Bytes| {
        matches!(
            word[..],
            [b'\'' | b'"', 0xf4, 0x90..=0xbf, ..] | [b'\'' | b'"', 0xf5..=0xfd, 0x80..=0xbf, ..]
        )
    };
    shell.refuse_if(
        arguments.iter().any(is_past_unicode),
        "`printf` of a character past Unicode's last",
    )?;
    let mut printer = Printer { shell, arguments, out: Vec::new(), status: 0 };
    while printer.pass(format)? && (1..arguments.len()).contains(&printer.arguments.len()) {}
    let Printer { out, status, .. } = printer;
    Ok(status
        | match flags.value("v") {
            Some(name) => (!shell.set_named(name, out)?).into(),
            None => shell.print(out)?,
        })
}

struct Printer<'a> {
    shell: &'a mut Shell,
    arguments: &'a [Bytes],
    out: Bytes,
    status: i32,
}

struct Layout {
    flags: Bytes,
    width: usize,
    precision: Option<usize>,
}

impl Layout {
    fn sign(&self, negative: bool) -> &'static str {
        if negative {
            "-"
        } else {
            ["+", " "]
                .into_iter()
                .find(|sign| self.flags.contains(&sign.as_bytes()[0]))
                .unwrap_or("")
        }
    }

    fn pad(&self, prefix: &str, body: &[u8], may_zero: bool) -> Bytes {
        let missing = self.width.saturating_sub(prefix.len() + body.len());
        match () {
            () if self.flags.contains(&b'-') => {
                [prefix.as_bytes(), body, &b" ".repeat(missing)].concat()
            }
            () if may_zero && self.flags.contains(&b'0') => {
                [prefix.as_bytes(), &b"0".repeat(missing), body].concat()
            }
            () => [&b" ".repeat(missing), prefix.as_bytes(), body].concat(),
        }
    }

    fn text(&self, text: &[u8]) -> Bytes {
        self.pad("", &text[..text.len().min(self.precision.unwrap_or(usize::MAX))], false)
    }

    fn integer(&self, value: i64, conversion: u8) -> Bytes {
        let marked = |mark| if self.flags.contains(&b'#') && value != 0 { mark } else { "" };
        let (prefix, digits) = match conversion {
            b'x' => (marked("0x"), format!("{value:x}")),
            b'X' => (marked("0X"), format!("{value:X}")),
            b'o' => (marked("0"), format!("{value:o}")),
            b'u' => ("", (value as u64).to_string()),
            _ => (self.sign(value < 0), value.unsigned_abs().to_string()),
        };
        let keeps_zero =
            self.precision != Some(0) || (conversion == b'o' && self.flags.contains(&b'#'));
        let digits = if value != 0 || keeps_zero { digits } else { String::new() };
        let zeros = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()));
        let prefix = if prefix == "0" && !zeros.is_empty() { "" } else { prefix };
        self.pad(prefix, (zeros + &digits).as_bytes(), self.precision.is_none())
    }

    fn float(&self, (is_negative, value): &(bool, BigDecimal), conversion: u8) -> Bytes {
        let (size, precision) = (value.abs(), self.precision.unwrap_or(6) as i64);
        let fixed = |size: &BigDecimal, places| {
            size.with_scale_round(places, RoundingMode::HalfEven).to_plain_string()
        };
        let scientific = |places: i64| {
            let rounded =
                size.with_scale_round(places - size.order_of_magnitude(), RoundingMode::HalfEven);
            let exponent = rounded.order_of_magnitude();
            (fixed(&(rounded * BigDecimal::new(1.into(), exponent)), places), exponent)
        };
        let general = conversion.eq_ignore_ascii_case(&b'g');
        let (mut body, exponent) =
            match scientific(if general { (precision - 1).max(0) } else { precision }) {
                _ if conversion.eq_ignore_ascii_case(&b'f') => (fixed(&size, precision), None),
                (_, exponent) if general && (-4..precision.max(1)).contains(&exponent) => {
                    (fixed(&size, precision.max(1) - 1 - exponent), None)
                }
                (body, exponent) => (body, Some(exponent)),
            };
        if general && body.contains('.') && !self.flags.contains(&b'#') {
            body.truncate(body.trim_end_matches('0').trim_end_matches('.').len());
        }
        if self.flags.contains(&b'#') && !body.contains('.') {
            body.push('.');
        }
        body.extend(exponent.map(|exponent| {
            format!("{}{exponent:+03}", if conversion.is_ascii_uppercase() { 'E' } else { 'e' })
        }));
        self.pad(self.sign(*is_negative), body.as_bytes(), true)
    }
}

/// The nearest number with a 64-bit mantissa, which is what bash rounds: it decides cases like `%.2f` of 2.675.
fn as_long_double(value: BigDecimal) -> BigDecimal {
    if value == 0 {
        return BigDecimal::from(0);
    }
    let (mut scaled, mut unit) = (value, BigDecimal::from(1));
    let exactly_half = |number: BigDecimal| number * BigDecimal::new(5.into(), 1);
    while scaled.abs() < 1_u64 << 63 {
        (scaled, unit) = (scaled.double(), exactly_half(unit));
    }
    while scaled.abs() > u64::MAX {
        (scaled, unit) = (exactly_half(scaled), unit.double());
    }
    scaled.with_scale_round(0, RoundingMode::HalfEven) * unit
}

impl<'a> Printer<'a> {
    fn argument(&mut self) -> &'a [u8] {
        self.arguments.split_off_first().map_or(b"", |argument| argument)
    }

    fn invalid(&mut self, text: &[u8]) {
        self.shell.complain(format_args!("printf: {}: invalid number", lossy(text)));
        self.status = 1;
    }

    fn integer(&mut self) -> i64 {
        self.wide_integer().clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    /// The bits of the number as C's `strtoumax` reads it.
    fn unsigned(&mut self) -> i64 {
        let number = self.wide_integer();
        if number.unsigned_abs() > u64::MAX.into() { -1 } else { number as i64 }
    }

    fn wide_integer(&mut self) -> i128 {
        let whole = self.argument();
        let given = whole.trim_ascii_start();
        let (radix, digits) =
            match given.strip_prefix(b"-").or(given.strip_prefix(b"+")).unwrap_or(given) {
                [b'\'' | b'"', rest @ ..] if rest.len() + 1 == whole.len() => {
                    let letter = rest
                        .utf8_chunks()
                        .next()
                        .and_then(|chunk| chunk.valid().chars().next())
                        .filter(|_| self.shell.is_unicode());
                    return letter.map_or(rest.first().copied().unwrap_or(0).into(), |letter| {
                        letter as i128
                    });
                }
                [b'0', b'x' | b'X', digits @ ..] => (16, digits),
                digits => (if digits.starts_with(b"0") { 8 } else { 10 }, digits),
            };
        let valid: Vec<_> =
            digits.iter().map_while(|byte| char::from(*byte).to_digit(radix)).collect();
        if valid.len() < digits.len() || (valid.is_empty() && !whole.is_empty()) {
            self.invalid(given);
        }
        let size = valid.into_iter().fold(0_i128, |size, digit| {
            (size * i128::from(radix) + i128::from(digit)).min(1 << 64)
        });
        if given.starts_with(b"-") { -size } else { size }
    }

    /// With its sign apart, since a zero has one too.
    fn float(&mut self) -> Outcome<(bool, BigDecimal)> {
        if matches!(self.arguments.first().map(Vec::as_slice), Some([b'\'' | b'"', ..])) {
            return Ok((false, self.integer().into()));
        }
        let whole = self.argument();
        let given = whole.trim_ascii_start();
        let text = lossy(given).to_lowercase();
        let length = text.bytes().take_while(|byte| b"+-.e0123456789".contains(byte)).count();
        let parsed = (1..=length).rev().find(|end| text[..*end].parse::<f64>().is_ok());
        if parsed.map_or(!whole.is_empty(), |end| end < text.len()) {
            self.invalid(given);
        }
        let value =
            parsed.and_then(|end| BigDecimal::from_str(&text[..end]).ok()).unwrap_or_default();
        if ["inf", "nan", "0x"]
            .iter()
            .any(|start| text.trim_start_matches(['-', '+']).starts_with(start))
            || value.order_of_magnitude().abs() > MAX_EXPONENT
        {
            return Err(self.shell.refuse(format_args!("`printf` of the number `{text}`")));
        }
        Ok((parsed.is_some() && text.starts_with('-'), as_long_double(value)))
    }

    fn count(&mut self, format: &mut &[u8]) -> Outcome<i64> {
        let count = match format.strip_prefix(b"*").inspect(|rest| *format = rest) {
            Some(_) => self.integer(),
            None => number(take(format, b"0123456789")).unwrap_or(0),
        };
        if count.unsigned_abs() > MAX_WIDTH as u64 {
            Err(self.shell.refuse("a `printf` field this wide"))
        } else {
            Ok(count)
        }
    }

    /// Goes through the format once. False if the output ends here.
    fn pass(&mut self, mut format: &[u8]) -> Outcome<bool> {
        while let Some(byte) = format.split_off_first() {
            match (byte, format) {
                (b'\\', _) => {
                    format = &format[escapes::decode_one(
                        format,
                        Dialect::Format,
                        self.shell.is_unicode(),
                        &mut self.out,
                    )..]
                }
                (b'%', [b'%', ..]) => self.out.extend(format.split_off_first()),
                (b'%', _) if !self.conversion(&mut format)? => return Ok(false),
                (b'%', _) => {}
                _ => self.out.push(*byte),
            }
        }
        Ok(true)
    }

    fn conversion(&mut self, format: &mut &[u8]) -> Outcome<bool> {
        let mut flags = take(format, b"-+ #0'").to_vec();
        let width = self.count(format)?;
        flags.extend((width < 0).then_some(b'-'));
        let precision = if format.strip_prefix(b".").inspect(|rest| *format = rest).is_none() {
            None
        } else {
            self.count(format)?.try_into().ok()
        };
        let (layout, mut goes_on) =
            (Layout { flags, width: width.unsigned_abs() as usize, precision }, true);
        take(format, b"hlLjzt");
        let text = match format.split_off_first().copied().unwrap_or(b'%') {
            b's' => layout.text(self.argument()),
            b'c' => layout.pad("", self.argument().get(..1).unwrap_or(b"\0"), false),
            b'q' => layout.text(&escapes::word(self.argument(), self.shell.is_unicode())),
            b'b' => {
                let mut decoded = Vec::new();
                goes_on = escapes::decode(
                    self.argument(),
                    Dialect::Argument,
                    self.shell.is_unicode(),
                    &mut decoded,
                );
                self.status *= i32::from(goes_on);
                layout.text(&decoded)
            }
            conversion @ (b'd' | b'i') => layout.integer(self.integer(), conversion),
            conversion @ (b'u' | b'o' | b'x' | b'X') => layout.integer(self.unsigned(), conversion),
            conversion @ (b'f' | b'F' | b'e' | b'E' | b'g' | b'G') => {
                layout.float(&self.float()?, conversion)
            }
            b'(' if let Some(end) = format.windows(2).position(|pair| pair == b")T") => {
                let seconds = if self.arguments.is_empty() { -1 } else { self.integer() };
                if seconds < -1 {
                    return Err(self
                        .shell
                        .refuse("`printf` of a time before 1970, or of the shell's start"));
                }
                let time = format.split_off(..end + 2).unwrap_or_default();
                layout.text(&commands::utilities::format_time(
                    self.shell,
                    (seconds >= 0).then_some(seconds),
                    if end == 0 { b"%X" } else { &time[..end] },
                )?)
            }
            other @ (b'a' | b'A' | b'n' | b'Q' | b'(' | b'-') => {
                return Err(self.shell.refuse(format_args!("`printf %{}`", char::from(other))));
            }
            other => {
                self.status = self.shell.fail(
                    1,
                    format_args!("printf: `{}': invalid format character", char::from(other)),
                )?;
                return Ok(false);
            }
        };
        self.out.extend(text);
        Ok(goes_on)
    }
}

fn take<'a>(text: &mut &'a [u8], wanted: &[u8]) -> &'a [u8] {
    text.split_off(..text.iter().take_while(|byte| wanted.contains(byte)).count())
        .unwrap_or_default()
}
