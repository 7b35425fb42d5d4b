//! `$((…))`, evaluated as it is read.

use crate::flow::{Flow, Outcome};
use crate::shell::Shell;
use crate::variables::{Item, Place};
use crate::{digits, lossy};

/// With their precedence. Longer ones come before their prefixes.
const OPERATORS: [(&str, u8); 19] = [
    ("||", 1),
    ("&&", 2),
    ("|", 3),
    ("^", 4),
    ("&", 5),
    ("==", 6),
    ("!=", 6),
    ("<<", 8),
    (">>", 8),
    ("<=", 7),
    (">=", 7),
    ("<", 7),
    (">", 7),
    ("+", 9),
    ("-", 9),
    ("**", 11),
    ("*", 10),
    ("/", 10),
    ("%", 10),
];
const ASSIGNMENTS: [&str; 11] = ["=", "+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "&=", "|=", "^="];

struct Evaluator<'a> {
    shell: &'a mut Shell,
    text: &'a [u8],
    rest: &'a [u8],
    /// False in a branch that is not taken, which is read but has no effects.
    live: bool,
}

impl Shell {
    pub fn arithmetic(&mut self, text: &[u8]) -> Outcome<i64> {
        if skip_blanks(text).is_empty() {
            return Ok(0);
        }
        let mut evaluator = Evaluator { shell: self, text, rest: text, live: true };
        let value = evaluator.sequence()?;
        if skip_blanks(evaluator.rest).is_empty() {
            Ok(value)
        } else {
            Err(evaluator.error("syntax error in expression"))
        }
    }
}

fn skip_blanks(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| b" \t\n".contains(byte)).count()..]
}

fn starts_with_name(text: &[u8]) -> bool {
    skip_blanks(text).first().is_some_and(|first| first.is_ascii_alphabetic() || *first == b'_')
}

fn literal(token: &str) -> Option<i64> {
    let (base, digits) = match (token.split_once('#'), token.as_bytes()) {
        (Some((_, "")), _) | (Some(_), [b'0', ..]) => return None,
        (Some((base, digits)), _) => {
            (base.parse().ok().filter(|base| (2..=64).contains(base))?, digits)
        }
        (_, [b'0', b'x' | b'X', ..]) => (16, &token[2..]),
        (_, [b'0', ..]) => (8, token),
        _ => (10, token),
    };
    digits.chars().try_fold(0_i64, |value, digit| {
        let digit = match digit {
            '@' => 62,
            '_' => 63,
            'A'..='Z' if base > 36 => digit.to_digit(36)? + 26,
            _ => digit.to_digit(36)?,
        };
        (digit < base).then(|| value.wrapping_mul(base.into()).wrapping_add(digit.into()))
    })
}

impl Evaluator<'_> {
    fn error(&self, what: &str) -> Flow {
        // Bash may have read one name further, and found it unset.
        if self.shell.option("nounset") && starts_with_name(self.rest) {
            return self
                .shell
                .refuse(format_args!("the expression `{}` under `set -u`", lossy(self.text)));
        }
        self.shell.abandon_leniently(format_args!(
            "{}: {what} (error token is \"{}\")",
            lossy(self.text),
            lossy(self.rest)
        ))
    }

    fn sees(&mut self, token: &str) -> bool {
        self.rest = skip_blanks(self.rest);
        self.rest.starts_with(token.as_bytes())
    }

    fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        self.rest = &self.rest[if seen { token.len() } else { 0 }..];
        seen
    }

    fn expect(&mut self, token: &str) -> Outcome<()> {
        if self.eat(token) { Ok(()) } else { Err(self.error(&format!("`{token}' expected"))) }
    }

    fn token(&mut self, punctuation: &[u8]) -> String {
        let length = self
            .rest
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(byte))
            .count();
        lossy(self.rest.split_off(..length).unwrap_or_default()).into_owned()
    }

    /// Every recursion goes through here.
    fn branch(
        &mut self,
        taken: bool,
        read: impl FnOnce(&mut Self) -> Outcome<i64>,
    ) -> Outcome<i64> {
        self.shell.descend_one()?;
        let live = self.live;
        self.live &= taken;
        let value = read(self);
        self.live = live;
        self.shell.depth -= 1;
        value
    }

    fn sequence(&mut self) -> Outcome<i64> {
        let mut value = self.branch(true, Self::assignment)?;
        while self.eat(",") {
            value = self.branch(true, Self::assignment)?;
        }
        Ok(value)
    }

    fn assignment(&mut self) -> Outcome<i64> {
        let start = self.rest;
        if let Some(mut place) = self.place()
            && !self.sees("==")
            && let Some(operator) = ASSIGNMENTS.into_iter().find(|operator| self.eat(operator))
        {
            // Bash calculates an index once, but expands a key again.
            let is_settled = operator != "=" && !self.shell.is_associative(&place.0);
            let old = match operator {
                "=" => 0,
                _ if is_settled => self.load(&mut place)?,
                _ => self.load(&mut place.clone())?,
            };
            let mut value = self.branch(true, Self::assignment)?;
            // Bash has read the next token by now, so a wrong one comes before the assignment.
            if skip_blanks(self.rest)
                .first()
                .is_some_and(|next| !next.is_ascii_alphanumeric() && !b"(),:_!~".contains(next))
            {
                return Err(self.error("syntax error in expression"));
            }
            if operator != "=" {
                value = self.combine(operator.trim_end_matches('='), old, value)?;
            }
            if !is_settled {
                self.settle(&mut place)?;
            }
            return self.store(place, value);
        }
        self.rest = start;
        self.conditional()
    }

    fn conditional(&mut self) -> Outcome<i64> {
        let condition = self.binary(1)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let yes = self.branch(condition != 0, Self::sequence)?;
        self.expect(":")?;
        let no = self.branch(condition == 0, Self::conditional)?;
        Ok(if condition != 0 { yes } else { no })
    }

    fn binary(&mut self, lowest: u8) -> Outcome<i64> {
        let mut left = self.unary()?;
        while let Some((operator, level)) =
            OPERATORS.into_iter().find(|(operator, _)| self.sees(operator))
            && level >= lowest
        {
            self.eat(operator);
            if matches!(operator, "+" | "-")
                && self.rest.strip_prefix(operator.as_bytes()).is_some_and(starts_with_name)
            {
                return Err(self.shell.refuse("`++` or `--` between a value and a name"));
            }
            let taken = !matches!((operator, left != 0), ("&&", false) | ("||", true));
            let right =
                self.branch(taken, |this| this.binary(level + u8::from(operator != "**")))?;
            left = self.combine(operator, left, right)?;
        }
        Ok(left)
    }

    fn combine(&self, operator: &str, left: i64, right: i64) -> Outcome<i64> {
        Ok(match operator {
            "/" | "%" if right == 0 && !self.live => left,
            "/" | "%" if right == 0 => return Err(self.error("division by 0")),
            "**" if right < 0 => return Err(self.error("exponent less than 0")),
            "**" => left.wrapping_pow(
                right.try_into().map_err(|_| self.shell.refuse("an exponent this large"))?,
            ),
            "+" => left.wrapping_add(right),
            "-" => left.wrapping_sub(right),
            "*" => left.wrapping_mul(right),
            "/" => left.wrapping_div(right),
            "%" => left.wrapping_rem(right),
            "<<" => left.wrapping_shl(right as u32),
            ">>" => left.wrapping_shr(right as u32),
            "&" => left & right,
            "|" => left | right,
            "^" => left ^ right,
            "&&" => (left != 0 && right != 0).into(),
            "||" => (left != 0 || right != 0).into(),
            "==" => (left == right).into(),
            "!=" => (left != right).into(),
            "<" => (left < right).into(),
            ">" => (left > right).into(),
            "<=" => (left <= right).into(),
            _ => (left >= right).into(),
        })
    }

    fn step(&mut self) -> Option<i64> {
        [("++", 1), ("--", -1)].into_iter().find(|(token, _)| self.eat(token)).map(|(_, step)| step)
    }

    fn unary(&mut self) -> Outcome<i64> {
        let (start, before) = (self.rest, self.step());
        if let Some(mut place) = self.place() {
            // Bash reads the next token before it takes the value.
            let is_assigned = self.sees("=") && !self.sees("==");
            if is_assigned
                || self.rest.first().is_some_and(|next| {
                    !next.is_ascii_alphanumeric() && !b"_+-*/%<>=!~&|^?:,()".contains(next)
                })
            {
                self.shell.refuse_if(
                    before.is_some(),
                    "`++` or `--` in an expression that is not well formed",
                )?;
                return Err(self.error("syntax error in expression"));
            }
            let value = self.load(&mut place)?;
            if let Some(step) = before {
                let is_doubled = self.step().is_some();
                self.shell.refuse_if(is_doubled, "`++` or `--` on both sides of a name")?;
                return self.store(place, value.wrapping_add(step));
            }
            if let Some(step) = self.step() {
                self.store(place, value.wrapping_add(step))?;
            }
            return Ok(value);
        }
        self.rest = start;
        match ["-", "+", "!", "~", "("].into_iter().find(|token| self.eat(token)) {
            Some("(") => self.sequence().and_then(|value| self.expect(")").map(|()| value)),
            Some(sign) => self.branch(true, Self::unary).map(|value| match sign {
                "-" => value.wrapping_neg(),
                "!" => (value == 0).into(),
                "~" => !value,
                _ => value,
            }),
            None => match self.token(b"_#@").as_str() {
                "" => Err(self.error("syntax error: operand expected")),
                token => literal(token).ok_or_else(|| self.error("value too great for base")),
            },
        }
    }

    fn place(&mut self) -> Option<Place> {
        self.rest = skip_blanks(self.rest);
        starts_with_name(self.rest).then_some(())?;
        let name = self.token(b"_");
        if !self.rest.starts_with(b"[") {
            return Some((name, None));
        }
        let (mut open, mut is_escaped) = (0, false);
        let end = self.rest.iter().position(|byte| {
            if !std::mem::take(&mut is_escaped) {
                is_escaped = *byte == b'\\';
                open += i32::from(*byte == b'[') - i32::from(*byte == b']');
            }
            open == 0
        })?;
        Some((name, Some(self.rest.split_off(..=end)?[1..end].into())))
    }

    /// Settles the subscript, so that its side effects happen once.
    fn settle(&mut self, (name, subscript): &mut Place) -> Outcome<()> {
        let Some(subscript) = subscript.as_mut().filter(|_| self.live) else { return Ok(()) };
        let written = [name.as_bytes(), b"[", subscript, b"]"].concat();
        let expanded = self.shell.place(&written)?.and_then(|(_, expanded)| expanded);
        let key = expanded
            .filter(|text| !matches!(&text[..], b"@" | b"*"))
            .map(|text| self.shell.key(name, Some(&text)));
        let key = key.transpose()?.flatten();
        *subscript = key
            .ok_or_else(|| self.shell.refuse(format_args!("`{}` in arithmetic", lossy(&written))))?
            .text();
        Ok(())
    }

    fn load(&mut self, place: &mut Place) -> Outcome<i64> {
        if !self.live {
            return Ok(0);
        }
        if self.shell.option("nounset")
            && !self.shell.look_up(&place.0)?.is_some_and(|found| found.has_value)
        {
            return Err(self.shell.unset_error(&place.0, "unbound variable"));
        }
        self.settle(place)?;
        let text = self.shell.item(&place.0, place.1.as_deref())?;
        self.shell.arithmetic(&text.unwrap_or_default())
    }

    fn store(&mut self, (name, subscript): Place, value: i64) -> Outcome<i64> {
        if self.live {
            self.shell.set_item(&name, Item { subscript, append: false, text: digits(value) })?;
        }
        Ok(value)
    }
}
