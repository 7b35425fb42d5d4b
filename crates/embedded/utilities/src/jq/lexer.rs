//! Splits a program into tokens, each of which is a slice of its text.

const SYMBOLS: [&str; 15] =
    ["?//", "//=", "//", "..", "==", "!=", "<=", ">=", "|=", "+=", "-=", "*=", "/=", "%=", "::"];
const KEYWORDS: &str = "as def module import include if then elif else end and or reduce foreach try catch label break";

#[derive(Clone, Copy)]
pub struct Lexer<'s> {
    /// Empty at the end.
    pub token: &'s str,
    /// The text after `token`.
    pub rest: &'s str,
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

pub fn is_name(token: &str) -> bool {
    is_word(token) && !KEYWORDS.split(' ').any(|keyword| keyword == token)
}

pub fn is_number(token: &str) -> bool {
    token.strip_prefix('.').unwrap_or(token).starts_with(|first: char| first.is_ascii_digit())
}

/// The name in a token such as `$name`.
pub fn after(sigil: char, token: &str) -> Option<&str> {
    token.strip_prefix(sigil).filter(|name| is_word(name))
}

fn skip_digits(text: &str) -> &str {
    text.trim_start_matches(|letter: char| letter.is_ascii_digit())
}

fn skip_token(text: &str) -> &str {
    let word = text.strip_prefix(['.', '$', '@']).unwrap_or(text);
    if is_word(word) {
        word.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_')
    } else if is_number(text) {
        let rest = skip_digits(text);
        let rest = rest.strip_prefix('.').map_or(rest, skip_digits);
        let exponent = rest.strip_prefix(['e', 'E']).unwrap_or_default();
        let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        if skip_digits(exponent) == exponent { rest } else { skip_digits(exponent) }
    } else {
        let rest = SYMBOLS.iter().find_map(|symbol| text.strip_prefix(symbol));
        rest.unwrap_or(&text[text.ceil_char_boundary(1)..])
    }
}

impl<'s> Lexer<'s> {
    pub fn new(mut text: &'s str) -> Self {
        let mut in_comment = false;
        loop {
            let length = match text.as_bytes() {
                // A backslash continues a comment on the next line.
                [b'\\', b'\r', b'\n', ..] if in_comment => 3,
                [b'\\', b'\\' | b'\n', ..] if in_comment => 2,
                [first @ (b'#' | b'\n'), ..] => {
                    in_comment = *first == b'#';
                    1
                }
                [first, ..] if in_comment || b" \t\r".contains(first) => text.ceil_char_boundary(1),
                _ => break,
            };
            text = &text[length..];
        }
        let rest = skip_token(text);
        Self { token: &text[..text.len() - rest.len()], rest }
    }

    pub fn take(&mut self) -> &'s str {
        std::mem::replace(self, Self::new(self.rest)).token
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.token == token && !self.take().is_empty()
    }

    pub fn at_string(&self) -> bool {
        self.token == "\"" || (self.token.starts_with('@') && Self::new(self.rest).token == "\"")
    }
}
