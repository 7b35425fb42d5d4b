//! `bc` as a calculator: exact arithmetic, variables, `scale` and `sqrt`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, Signed, ToPrimitive, Zero};

use crate::flow::Outcome;
use crate::shell::Shell;
use crate::{Bytes, lossy};

const MAX_SCALE: i64 = 100_000;
const MAX_NESTING: usize = 200;
const DIGITS_IN_A_LINE: usize = 68;
const RESERVED: &str = "auto break continue define else for halt history ibase if last length limits obase print quit random read return sqrt void warranty while";

/// Every method gives `None` for what it cannot work out.
#[derive(Default)]
struct Calculator {
    variables: BTreeMap<String, BigDecimal>,
    scale: i64,
    /// `None` is ten.
    output_base: Option<u32>,
    /// The rest of the statement, backwards.
    rest: Bytes,
    depth: usize,
}

pub fn bc(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "l|mathlib q|quiet")?;
    let is_set = |name: &&str| shell.variables.text(name).is_some();
    if !flags.operands.is_empty()
        || ["BC_LINE_LENGTH", "BC_ENV_ARGS", "POSIXLY_CORRECT"].iter().any(is_set)
    {
        return Err(shell.refuse("`bc` with files, or with settings in variables"));
    }
    let mut calculator =
        Calculator { scale: if flags.has("l") { 20 } else { 0 }, ..Calculator::default() };
    let (mut input, mut line) = (BufReader::new(shell.stream(0)), Vec::new());
    while input.read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
        // GNU's reports a syntax error, and still succeeds.
        shell.refuse_if(line.pop() != Some(b'\n'), "`bc` input that does not end in a newline")?;
        for statement in
            line.split(|byte| *byte == b';').map(<[u8]>::trim_ascii).filter(|text| !text.is_empty())
        {
            // After other statements on its line, `quit` keeps them from running.
            if line.trim_ascii() == b"quit" {
                return Ok(0);
            }
            let printed = calculator.statement(statement);
            shell
                .print(printed.ok_or_else(|| {
                    shell.refuse(format_args!("`{}` in `bc`", lossy(statement)))
                })?)?;
        }
        line.clear();
    }
    Ok(0)
}

fn show(value: &BigDecimal, base: Option<u32>) -> Option<Bytes> {
    let digits = if value.is_zero() {
        "0".into()
    } else if let Some(base) = base {
        (places(value) <= 0).then(|| shifted(value, 0).abs().to_str_radix(base).to_uppercase())?
    } else {
        value.abs().to_plain_string().trim_start_matches('0').to_owned()
    };
    let text = format!("{}{digits}", if value.is_negative() { "-" } else { "" });
    let mut lines = text.as_bytes().chunks(DIGITS_IN_A_LINE).collect::<Vec<_>>().join(&b"\\\n"[..]);
    lines.push(b'\n');
    Some(lines)
}

fn places(value: &BigDecimal) -> i64 {
    value.fractional_digit_count()
}

/// The value times ten to the `places`, cut to an integer.
fn shifted(value: &BigDecimal, places: i64) -> BigInt {
    value.with_scale(places).into_bigint_and_exponent().0
}

impl Calculator {
    fn eat(&mut self, token: &str) -> bool {
        self.take(u8::is_ascii_whitespace);
        let seen = self.rest.iter().rev().take(token.len()).copied().eq(token.bytes());
        self.rest.truncate(self.rest.len() - if seen { token.len() } else { 0 });
        seen
    }

    fn one_of(&mut self, tokens: &[&'static str]) -> Option<&'static str> {
        tokens.iter().copied().find(|token| self.eat(token))
    }

    fn take(&mut self, wanted: fn(&u8) -> bool) -> String {
        std::iter::from_fn(|| self.rest.pop_if(|byte| wanted(byte))).map(char::from).collect()
    }

    /// `None` also for the names that mean something to `bc` which they do not here.
    fn name(&mut self) -> Option<String> {
        let name =
            self.take(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || *byte == b'_');
        let is_special = RESERVED.split(' ').any(|word| word == name);
        (name.starts_with(char::is_lowercase) && !is_special).then_some(name)
    }

    /// What it prints.
    fn statement(&mut self, text: &[u8]) -> Option<Bytes> {
        let backwards: Bytes = text.iter().rev().copied().collect();
        self.rest.clone_from(&backwards);
        let mut printed = Vec::new();
        if self.eat("obase") {
            let base = self
                .eat("=")
                .then(|| self.sum())??
                .to_u32()
                .filter(|base| (2..=16).contains(base))?;
            self.output_base = (base != 10).then_some(base);
            return self.rest.is_empty().then_some(printed);
        }
        match self.name().filter(|_| !self.eat("==") && self.eat("=")) {
            Some(name) if name == "scale" => {
                self.scale = self.sum()?.to_i64().filter(|scale| (0..=MAX_SCALE).contains(scale))?
            }
            Some(name) => drop(self.sum().map(|value| self.variables.insert(name, value))?),
            None => {
                self.rest = backwards;
                printed = show(&self.comparison()?, self.output_base)?;
            }
        }
        self.rest.is_empty().then_some(printed)
    }

    fn comparison(&mut self) -> Option<BigDecimal> {
        let left = self.sum()?;
        let Some(test) = self.one_of(&["==", "!=", "<=", ">=", "<", ">"]) else {
            return Some(left);
        };
        let order = left.cmp(&self.sum()?);
        let holds = if test == "!=" {
            order.is_ne()
        } else {
            test.contains(['<', '=', '>'][(order as i8 + 1) as usize])
        };
        Some(u8::from(holds).into())
    }

    fn sum(&mut self) -> Option<BigDecimal> {
        let mut left = self.product()?;
        while let Some(operator) = self.one_of(&["++", "--", "+", "-"]) {
            let right = self.product().filter(|_| operator.len() == 1)?;
            let scale = places(&left).max(places(&right));
            left = if operator == "+" { left + right } else { left - right }.with_scale(scale);
        }
        Some(left)
    }

    fn quotient(&self, left: &BigDecimal, right: &BigDecimal) -> Option<BigDecimal> {
        let common = places(left).max(places(right));
        Some(BigDecimal::new(
            shifted(left, common + self.scale).checked_div(&shifted(right, common))?,
            self.scale,
        ))
    }

    fn product(&mut self) -> Option<BigDecimal> {
        let mut left = self.power()?;
        while let Some(operator) = self.one_of(&["*", "/", "%"]) {
            let right = self.power()?;
            let (ours, theirs) = (places(&left), places(&right));
            left = match operator {
                "*" => {
                    (left * right).with_scale((ours + theirs).min(self.scale.max(ours).max(theirs)))
                }
                "/" => self.quotient(&left, &right)?,
                _ => (&left - self.quotient(&left, &right)? * right)
                    .with_scale(ours.max(self.scale + theirs)),
            };
        }
        Some(left)
    }

    fn nested(&mut self, read: fn(&mut Self) -> Option<BigDecimal>) -> Option<BigDecimal> {
        self.depth += 1;
        let value = (self.depth < MAX_NESTING).then(|| read(self));
        self.depth -= 1;
        value?
    }

    fn power(&mut self) -> Option<BigDecimal> {
        let base = self.operand()?;
        if !self.eat("^") {
            return Some(base);
        }
        let (exponent, scale) = (self.nested(Self::power)?.to_i32()?, places(&base));
        let exact = BigDecimal::new(
            shifted(&base, scale).pow(exponent.unsigned_abs()),
            scale * i64::from(exponent.unsigned_abs()),
        );
        if exponent < 0 {
            self.quotient(&1.into(), &exact)
        } else {
            Some(exact.with_scale(places(&exact).min(self.scale.max(scale))))
        }
    }

    fn operand(&mut self) -> Option<BigDecimal> {
        match self.one_of(&["--", "-", "(", "sqrt("]) {
            Some("--") => None,
            Some("-") => Some(-self.nested(Self::operand)?),
            Some("(") => self.nested(Self::comparison).filter(|_| self.eat(")")),
            Some(_) => {
                let square = self
                    .nested(Self::comparison)
                    .filter(|square| !square.is_negative() && self.eat(")"))?;
                let scale =
                    if square == 1 || square == 0 { 0 } else { self.scale.max(places(&square)) };
                Some(BigDecimal::new(shifted(&square, 2 * scale).sqrt(), scale))
            }
            None => match self.take(|byte| byte.is_ascii_digit() || *byte == b'.').as_str() {
                "" => self.name().map(|name| {
                    if name == "scale" {
                        self.scale.into()
                    } else {
                        self.variables.get(&name).cloned().unwrap_or_default()
                    }
                }),
                "." => None,
                number => format!("0{number}").parse().ok(),
            },
        }
    }
}
