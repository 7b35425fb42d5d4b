//! `expr`.

use bigdecimal::Zero;
use bigdecimal::num_bigint::BigInt;
use runward_utilities::boundaries;

use crate::flow::{Flow, Outcome};
use crate::shell::Shell;
use crate::{Bytes, digits, lossy};

/// From the loosest to the tightest.
const LEVELS: [&[&str]; 6] = [
    &["|"],
    &["&"],
    &["<", "<=", "=", "==", "!=", ">=", ">"],
    &["+", "-"],
    &["*", "/", "%"],
    &[":"],
];

pub fn expr(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    if let Some(word) =
        words.iter().find(|word| ["match", "index", "--help", "--version"].contains(&&*lossy(word)))
    {
        return Err(shell.refuse(format_args!("`{}` in `expr`", lossy(word))));
    }
    let mut rest = words[1..].strip_prefix(&[b"--".to_vec()]).unwrap_or(&words[1..]);
    match level(shell, &mut rest, 0, true) {
        Ok(value) if rest.is_empty() => Ok(shell.print_line(&value)? | i32::from(is_false(&value))),
        Ok(_) => shell.fail(2, "expr: syntax error: unexpected argument"),
        Err(Flow::Abandon) => Ok(2),
        Err(other) => Err(other),
    }
}

fn integer(text: &[u8]) -> Option<BigInt> {
    text.strip_prefix(b"-")
        .unwrap_or(text)
        .iter()
        .all(u8::is_ascii_digit)
        .then(|| lossy(text).parse().ok())?
}

fn is_false(value: &[u8]) -> bool {
    value.is_empty() || integer(value).is_some_and(|number| number.is_zero())
}

/// What `|` or `&` has already decided is only read: it is not `live`, and its values cause no error.
fn level(shell: &mut Shell, rest: &mut &[Bytes], index: usize, live: bool) -> Outcome<Bytes> {
    let Some(operators) = LEVELS.get(index) else { return operand(shell, rest, live) };
    let mut left = level(shell, rest, index + 1, live)?;
    while let Some(operator) = operators
        .iter()
        .find(|operator| rest.first().is_some_and(|word| word == operator.as_bytes()))
    {
        *rest = &rest[1..];
        let is_decided = *operator == if is_false(&left) { "&" } else { "|" };
        let right = level(shell, rest, index + 1, live && !is_decided)?;
        if !live {
            continue;
        } else if *operator == ":" {
            left = runward_utilities::match_start(&left, &right, shell.is_unicode())
                .ok_or_else(|| shell.refuse(format_args!("`{}` in `expr`", lossy(&right))))?;
            continue;
        }
        left = combine(left, operator, right)
            .map_err(|problem| shell.abandon(format_args!("expr: {problem}")))?;
    }
    Ok(left)
}

fn combine(left: Bytes, operator: &str, right: Bytes) -> Result<Bytes, &'static str> {
    Ok(match (operator, integer(&left).zip(integer(&right))) {
        ("|", _) => [left, right].into_iter().find(|value| !is_false(value)).unwrap_or(digits(0)),
        ("&", _) if is_false(&left) || is_false(&right) => digits(0),
        ("&", _) => left,
        ("+" | "-" | "*" | "/" | "%", None) => return Err("non-integer argument"),
        ("/" | "%", Some((_, right))) if right.is_zero() => return Err("division by zero"),
        ("+", Some((left, right))) => digits(left + right),
        ("-", Some((left, right))) => digits(left - right),
        ("*", Some((left, right))) => digits(left * right),
        ("/", Some((left, right))) => digits(left / right),
        ("%", Some((left, right))) => digits(left % right),
        (test, numbers) => {
            let order = numbers.map_or_else(|| left.cmp(&right), |(left, right)| left.cmp(&right));
            digits(u8::from(if test == "!=" {
                order.is_ne()
            } else {
                test.contains(['<', '=', '>'][(order as i8 + 1) as usize])
            }))
        }
    })
}

fn operand(shell: &mut Shell, rest: &mut &[Bytes], live: bool) -> Outcome<Bytes> {
    let is_quoted = rest.first().is_some_and(|word| word == b"+");
    *rest = &rest[usize::from(is_quoted)..];
    let word = rest
        .split_off_first()
        .ok_or_else(|| shell.abandon("expr: syntax error: missing argument"))?;
    shell.deeper(|shell| match &word[..] {
        _ if is_quoted => Ok(word.clone()),
        b")" => Err(shell.abandon("expr: syntax error: unexpected ')'")),
        b"(" => {
            let value = level(shell, rest, 0, live)?;
            rest.split_off_first()
                .filter(|closer| *closer == b")")
                .map(|_| value)
                .ok_or_else(|| shell.abandon("expr: syntax error: expecting ')'"))
        }
        b"length" => {
            Ok(digits(boundaries(&operand(shell, rest, live)?, shell.is_unicode()).len() - 1))
        }
        b"substr" => {
            let mut next = || operand(shell, rest, live);
            let count =
                |word: Bytes| Some(integer(&word)?.to_biguint()?.try_into().unwrap_or(usize::MAX));
            let (text, start, length) = (next()?, count(next()?), count(next()?));
            let ends = boundaries(&text, shell.is_unicode());
            let place = |count: usize| ends.get(count).copied().unwrap_or(text.len());
            let wanted = start.and_then(|start| start.checked_sub(1)).zip(length);
            Ok(wanted.map_or(Vec::new(), |(start, length)| {
                text[place(start)..place(start.saturating_add(length))].into()
            }))
        }
        _ => Ok(word.clone()),
    })
}
