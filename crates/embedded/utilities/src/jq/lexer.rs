//! Splits a program into tokens, each of which is a slice of its text.

const SYMBOLS: &str = "?// //= // .. == != <= >= |= += -= *= /= %= ::";
const KEYWORDS: &str = "as def module import include if then elif else end and or reduce foreach try catch label break";

pub fn is_among(token: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == token)
}

pub fn is_name(token: &str) -> bool {
    is_word(token) && !is_among(token, KEYWORDS)
}

pub fn is_variable(token: &str) -> bool {
    token.strip_prefix('$').is_some_and(|name| is_word(name) && name != "__loc__")
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

pub fn is_number(token: &str) -> bool {
    token.strip_prefix('.').unwrap_or(token).starts_with(|first: char| first.is_ascii_digit())
}

fn skip_digits(text: &str) -> &str {
    text.trim_start_matches(|letter: char| letter.is_ascii_digit())
}

fn skip_comment(text: &str) -> &str {
    let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
    let backslashes = line.strip_suffix('\r').unwrap_or(line).rsplit(|last| last != '\\').next();
    if backslashes.is_some_and(|run| run.len() % 2 == 1) { skip_comment(rest) } else { rest }
}

/// The first token, which is empty at the end, and the text after it.
pub fn split(mut text: &str) -> (&str, &str) {
    while text.starts_with([' ', '\t', '\r', '\n', '#']) {
        text = if text.starts_with('#') { skip_comment(text) } else { &text[1..] };
    }
    let word = text.strip_prefix(['.', '$', '@']).unwrap_or(text);
    let rest = if is_word(word) {
        word.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_')
    } else if is_number(text) {
        let rest = skip_digits(text).strip_prefix('.').map_or(skip_digits(text), skip_digits);
        let exponent = rest.strip_prefix(['e', 'E']).unwrap_or_default();
        let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        if skip_digits(exponent).len() == exponent.len() { rest } else { skip_digits(exponent) }
    } else {
        let rest = SYMBOLS.split(' ').find_map(|symbol| text.strip_prefix(symbol));
        rest.unwrap_or(&text[text.ceil_char_boundary(1)..])
    };
    text.split_at(text.len() - rest.len())
}

/// Splits a string's text before its closing quote or its first `\(`.
pub fn split_string(text: &str) -> Option<(&str, &str)> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.as_bytes().get(at..)?)?;
        match text.as_bytes()[at..] {
            [b'"', ..] | [_, b'(', ..] => return Some(text.split_at(at)),
            _ => at += 2,
        }
    }
}
