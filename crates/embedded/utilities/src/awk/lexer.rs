//! From a program's text to tokens.

use crate::context::{Result, invalid, refuse, refuse_if, show};
use crate::format::{leading_based, leading_float, take_escape, take_radix};

const SYMBOLS: &str = "**= ** += -= *= /= %= ^= == != <= >= && || ++ -- >> !~ |& { } ( ) [ ] ; , + - * / % ^ ! > < | ? : ~ $ =";
const KEYWORDS: &str = "BEGIN END function func if else while for do break continue next nextfile exit return delete in getline print printf";
const UNSUPPORTED: &str = "BEGINFILE ENDFILE switch case default patsplit typeof compl bindtextdomain dcgettext dcngettext
    BINMODE ERRNO FIELDWIDTHS FUNCTAB IGNORECASE LINT PREC ROUNDMODE SYMTAB TEXTDOMAIN";

/// Each with its least and most arguments.
pub const BUILTINS: &[(&str, usize, usize)] = &[
    ("and", 2, usize::MAX),
    ("asort", 1, 3),
    ("asorti", 1, 3),
    ("atan2", 2, 2),
    ("close", 1, 1),
    ("cos", 1, 1),
    ("exp", 1, 1),
    ("fflush", 0, 1),
    ("gensub", 3, 4),
    ("gsub", 2, 3),
    ("index", 2, 2),
    ("int", 1, 1),
    ("isarray", 1, 1),
    ("length", 0, 1),
    ("log", 1, 1),
    ("lshift", 2, 2),
    ("match", 2, 3),
    ("mktime", 1, 1),
    ("or", 2, usize::MAX),
    ("rand", 0, 0),
    ("rshift", 2, 2),
    ("sin", 1, 1),
    ("split", 2, 3),
    ("sprintf", 1, usize::MAX),
    ("sqrt", 1, 1),
    ("srand", 0, 1),
    ("strftime", 0, 3),
    ("strtonum", 1, 1),
    ("sub", 2, 3),
    ("substr", 2, 3),
    ("system", 1, 1),
    ("systime", 0, 0),
    ("tolower", 1, 1),
    ("toupper", 1, 1),
    ("xor", 2, usize::MAX),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Number(f64),
    Text(Vec<u8>),
    Regex(Vec<u8>),
    Name(String),
    /// A name directly before `(`.
    Function(String),
    Builtin(usize),
    /// A keyword, an operator or a line break.
    Symbol(&'static str),
    End,
}

pub fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    while let Some(&byte) = text.split_off_first() {
        match (byte, text) {
            (b'\\', [b'\n', rest @ ..]) => text = rest,
            (b'\\', [b'x', digit, ..]) if digit.is_ascii_hexdigit() => {
                text = &text[1..];
                plain.extend(take_radix(&mut text, 16, 2));
            }
            (b'\\', [_, ..]) => {
                plain.extend(take_escape(&mut text).or_else(|| text.split_off_first().copied()))
            }
            _ => plain.push(byte),
        }
    }
    plain
}

pub fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

pub fn tokens(mut text: &[u8]) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    loop {
        let divides = match tokens.last() {
            Some(Token::Symbol(symbol)) => [")", "]", "$", "++", "--"].contains(symbol),
            last => last.is_some(),
        };
        let (token, length) = match text {
            [] => return Ok(tokens),
            [b' ' | b'\t' | b'\r', ..] => (None, 1),
            [b'\\', b'\n', ..] => (None, 2),
            [b'#', ..] => (None, memchr::memchr(b'\n', text).unwrap_or(text.len())),
            [b'\n', ..] => {
                let continues = matches!(
                    tokens.last(),
                    Some(Token::Symbol("," | "&&" | "||" | "{" | "?" | ":" | "do" | "else"))
                );
                ((!continues).then_some(Token::Symbol("\n")), 1)
            }
            [b'"', ..] => quoted(text)
                .map(|inside| (Some(Token::Text(unescape(inside))), inside.len() + 2))?,
            [b'/', ..] if !divides => quoted(text)
                .map(|inside| (Some(Token::Regex(inside.to_vec())), inside.len() + 2))?,
            _ if let Some((number, length)) = leading_based(text) => {
                (Some(Token::Number(number)), length)
            }
            [b'@', ..] | [b'|', b'&', ..] => return refuse("gawk's @ and |&"),
            [b'0'..=b'9' | b'.', ..] if let Some((number, length)) = leading_float(text) => {
                (Some(Token::Number(number)), length)
            }
            [first, ..] if is_name_byte(first) => {
                let (name, rest) =
                    text.split_at(text.iter().take_while(|byte| is_name_byte(byte)).count());
                (Some(word(&show(name), rest.starts_with(b"("))?), name.len())
            }
            _ => match SYMBOLS.split(' ').find(|symbol| text.starts_with(symbol.as_bytes())) {
                Some("**") => (Some(Token::Symbol("^")), 2),
                Some("**=") => (Some(Token::Symbol("^=")), 3),
                Some(symbol) => (Some(Token::Symbol(symbol)), symbol.len()),
                None => return invalid(format!("unexpected character '{}'", show(&text[..1]))),
            },
        };
        tokens.extend(token);
        text = &text[length..];
    }
}

pub fn word(name: &str, is_called: bool) -> Result<Token> {
    let is_lacking = UNSUPPORTED.split_whitespace().any(|known| known == name);
    refuse_if(is_lacking, format_args!("gawk's {name}"))?;
    let keyword = KEYWORDS.split(' ').find(|known| *known == name).map(Token::Symbol);
    let builtin = BUILTINS.iter().position(|known| known.0 == name).map(Token::Builtin);
    Ok(keyword.or(builtin).unwrap_or_else(|| {
        if is_called { Token::Function(name.into()) } else { Token::Name(name.into()) }
    }))
}

/// What lies between the first byte and its closing twin.
fn quoted(text: &[u8]) -> Result<&[u8]> {
    let (mut at, mut in_brackets) = (1, false);
    loop {
        at += match text[at.min(text.len())..] {
            [] | [b'\n', ..] => return invalid("unterminated string or regular expression"),
            [b'\\', ..] => 2,
            [byte, ..] if byte == text[0] && !in_brackets => return Ok(&text[1..at]),
            [b'[', ..] if text[0] == b'/' && !in_brackets => {
                in_brackets = true;
                let negation = usize::from(text.get(at + 1) == Some(&b'^'));
                1 + negation + usize::from(text.get(at + 1 + negation) == Some(&b']'))
            }
            [b'[', b':', ..] if in_brackets => {
                memchr::memmem::find(&text[at..], b":]").map_or(1, |end| end + 2)
            }
            [byte, ..] => {
                in_brackets &= byte != b']';
                1
            }
        };
    }
}
