//! `test` and `[`. The tests themselves are those of `[[ … ]]`.

use crate::flow::{Flow, Outcome};
use crate::shell::Shell;
use crate::syntax::{BINARY_TESTS, unary_test};
use crate::{Bytes, number};

fn binary_test(word: &[u8]) -> Option<&'static str> {
    BINARY_TESTS.into_iter().find(|test| test.as_bytes() == word)
}

impl Shell {
    /// POSIX fixes the meaning of up to four words by their number.
    fn test_words(&mut self, words: &[&[u8]]) -> Outcome<bool> {
        match *words {
            [] => Ok(false),
            [only] => Ok(!only.is_empty()),
            [left, test, right] if let Some(test) = binary_test(test) => {
                self.binary(left, test, right)
            }
            [left, b"-a", right] => Ok(!left.is_empty() && !right.is_empty()),
            [left, b"-o", right] => Ok(!left.is_empty() || !right.is_empty()),
            [b"!", ref rest @ ..] if rest.len() <= 3 => Ok(!self.test_words(rest)?),
            [b"(", ref inner @ .., b")"] if matches!(inner.len(), 1 | 2) => self.test_words(inner),
            [test, operand] if let Some(test) = unary_test(test) => self.unary(test, operand),
            [_, _] | [_, _, _] => Err(self.abandon_leniently("[: operator expected")),
            _ => {
                let mut rest = words;
                let holds = self.test_alternatives(&mut rest)?;
                if rest.is_empty() {
                    Ok(holds)
                } else {
                    Err(self.abandon_leniently("[: too many arguments"))
                }
            }
        }
    }

    fn test_alternatives(&mut self, rest: &mut &[&[u8]]) -> Outcome<bool> {
        let (mut any, mut all) = (false, true);
        loop {
            all &= self.deeper(|shell| shell.test_term(rest))?;
            match rest.first() {
                Some(&b"-a") => {}
                Some(&b"-o") => (any, all) = (any || all, true),
                _ => return Ok(any || all),
            }
            *rest = &rest[1..];
        }
    }

    fn test_term(&mut self, rest: &mut &[&[u8]]) -> Outcome<bool> {
        let first = *rest
            .split_off_first()
            .ok_or_else(|| self.abandon_leniently("[: argument expected"))?;
        match (first, *rest) {
            (b"!", _) => Ok(!self.deeper(|shell| shell.test_term(rest))?),
            (b"(", _) => {
                let holds = self.test_alternatives(rest)?;
                rest.split_off_first()
                    .filter(|closer| **closer == b")")
                    .map(|_| holds)
                    .ok_or_else(|| self.abandon_leniently("[: `)' expected"))
            }
            (_, [test, right, after @ ..]) if let Some(test) = binary_test(test) => {
                *rest = after;
                self.binary(first, test, right)
            }
            (b"-t", [operand, ..]) if number::<i64>(operand).is_none() => Ok(false),
            (_, [operand, after @ ..]) if let Some(test) = unary_test(first) => {
                *rest = after;
                self.unary(test, operand)
            }
            _ => Ok(!first.is_empty()),
        }
    }
}

pub fn test(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let mut operands: Vec<_> = words[1..].iter().map(Vec::as_slice).collect();
    if words[0] == b"[" && operands.pop() != Some(b"]") {
        return shell.fail(2, "[: missing `]'");
    }
    match shell.test_words(&operands) {
        Err(Flow::Abandon) => Ok(2),
        holds => Ok((!holds?).into()),
    }
}
