//! Wildcards, for the shell and the utilities alike. `*` also matches `/` and a leading dot.
//!
//! Matching follows every possibility at once, so it never backtracks.

use std::collections::BTreeSet;

const MAX_GROUP_DEPTH: usize = 32;

enum Token {
    Character(u32),
    Any,
    Star,
    Set {
        negated: bool,
        members: Vec<Member>,
    },
    /// `@(a|b)` and its kin.
    Group(u8, Vec<Vec<Token>>),
}

enum Member {
    Range(u32, u32),
    Class(fn(char) -> bool),
}

/// A compiled pattern such as `*.[ch]`. Text that is no valid wildcard stands for itself.
pub struct Glob {
    tokens: Vec<Token>,
    syntax: GlobSyntax,
    is_malformed: bool,
}

/// How a [`Glob`] reads its pattern and its text.
#[derive(Clone, Copy, Default)]
pub struct GlobSyntax {
    /// `?` and sets take a character of UTF-8, not a byte.
    pub unicode: bool,
    pub ignores_case: bool,
    /// bash's `@(a|b)` and its kin.
    pub has_groups: bool,
}

/// The first character and its length. A byte that is not part of one stands for itself.
fn character(text: &[u8], unicode: bool) -> Option<(u32, usize)> {
    let first = *text.first()?;
    if first.is_ascii() {
        return Some((first.into(), 1));
    }
    let decoded = text[..text.len().min(4)].utf8_chunks().next()?.valid().chars().next();
    Some(match decoded.filter(|_| unicode) {
        Some(decoded) => (decoded.into(), decoded.len_utf8()),
        None => (0xdc00 + u32::from(first), 1),
    })
}

/// Where each character starts, and where the text ends.
pub fn boundaries(text: &[u8], unicode: bool) -> Vec<usize> {
    std::iter::successors(Some(0), |at| Some(at + character(&text[*at..], unicode)?.1)).collect()
}

/// As in glibc, a space that does not break is none.
fn is_space(letter: char) -> bool {
    letter.is_whitespace() && !matches!(letter, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
}

fn is_alphanumeric(letter: char) -> bool {
    letter.is_alphabetic() || letter.is_ascii_digit()
}

fn class(name: &[u8]) -> fn(char) -> bool {
    match name {
        b"alpha" => char::is_alphabetic,
        b"alnum" => is_alphanumeric,
        b"upper" => char::is_uppercase,
        b"lower" => char::is_lowercase,
        b"space" => is_space,
        b"cntrl" => char::is_control,
        b"digit" => |letter| letter.is_ascii_digit(),
        b"xdigit" => |letter| letter.is_ascii_hexdigit(),
        b"punct" => |letter| !letter.is_control() && !is_space(letter) && !is_alphanumeric(letter),
        b"ascii" => |letter| letter.is_ascii(),
        b"blank" => {
            |letter| is_space(letter) && !matches!(letter, '\n'..='\r' | '\u{2028}' | '\u{2029}')
        }
        b"word" => |letter| is_alphanumeric(letter) || letter == '_',
        b"print" => |letter| !letter.is_control(),
        b"graph" => |letter| !letter.is_control() && !is_space(letter),
        _ => |_| false,
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    rest: &'a [u8],
    /// How many bytes follow the last `]`. No set can start among them.
    tail: usize,
    is_malformed: bool,
    syntax: GlobSyntax,
}

impl Reader<'_> {
    fn eat(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).inspect(|rest| self.rest = rest).is_some()
    }

    fn character(&mut self) -> Option<u32> {
        if self.rest.len() > 1 {
            self.eat(b'\\');
        }
        let (value, length) = character(self.rest, self.syntax.unicode)?;
        self.rest = &self.rest[length..];
        Some(value)
    }

    fn tokens(&mut self, depth: usize) -> Vec<Token> {
        let mut tokens = Vec::new();
        while self.rest.first().is_some_and(|next| depth == 0 || !b"|)".contains(next)) {
            let mut start = *self;
            let special = self.group(depth).or_else(|| {
                start.is_malformed |= self.syntax.has_groups
                    && matches!(start.rest, [b'?' | b'*' | b'+' | b'@' | b'!', b'(', ..]);
                *self = start;
                self.wildcard()
            });
            tokens.extend(special.or_else(|| {
                *self = start;
                self.is_malformed |=
                    matches!(self.rest, [b'\\'] | [b'[', b'[', b':' | b'.' | b'=', ..]);
                self.character().map(Token::Character)
            }));
        }
        tokens
    }

    fn group(&mut self, depth: usize) -> Option<Token> {
        let [kind @ (b'?' | b'*' | b'+' | b'@' | b'!'), b'(', rest @ ..] = self.rest else {
            return None;
        };
        if !self.syntax.has_groups || depth == MAX_GROUP_DEPTH || !rest.contains(&b')') {
            return None;
        }
        self.rest = rest;
        let mut choices = vec![self.tokens(depth + 1)];
        while self.eat(b'|') {
            choices.push(self.tokens(depth + 1));
        }
        self.eat(b')').then_some(Token::Group(*kind, choices))
    }

    fn wildcard(&mut self) -> Option<Token> {
        if self.eat(b'*') {
            return Some(Token::Star);
        }
        if !self.eat(b'[') {
            return self.eat(b'?').then_some(Token::Any);
        }
        if self.rest.len() <= self.tail {
            return None;
        }
        let (negated, mut members) = (self.eat(b'!') || self.eat(b'^'), Vec::new());
        while members.is_empty() || !self.eat(b']') {
            if let Some(rest) = self.rest.strip_prefix(b"[:")
                && let Some(end) = rest.windows(2).position(|pair| pair == b":]")
            {
                self.is_malformed |= rest[..end].contains(&b'\\');
                members.push(Member::Class(class(&rest[..end])));
                self.rest = &rest[end + 2..];
                continue;
            }
            // In the C and UTF-8 locales, an equivalence class or a collating element is one character.
            if let [b'[', open @ (b'=' | b'.'), rest @ ..] = self.rest
                && let Some((value, length)) = character(rest, self.syntax.unicode)
                && let Some(rest) = rest[length..].strip_prefix(&[*open, b']'])
            {
                members.push(Member::Range(value, value));
                self.is_malformed |= rest.starts_with(b"-") && !rest.starts_with(b"-]");
                self.rest = rest;
                continue;
            }
            self.is_malformed |= matches!(
                self.rest,
                [b'[', b':' | b'.' | b'=', ..] | [_, b'-', b'[', b':' | b'.' | b'=', ..]
            );
            let low = self.character()?;
            let high = if !self.rest.starts_with(b"-]") && self.eat(b'-') {
                self.character()?
            } else {
                low
            };
            members.push(Member::Range(low, high));
        }
        Some(Token::Set { negated, members })
    }
}

impl Glob {
    pub fn new(text: &[u8], syntax: GlobSyntax) -> Self {
        let tail = text.iter().rev().take_while(|byte| **byte != b']').count();
        let mut reader = Reader { rest: text, tail, is_malformed: false, syntax };
        Self { tokens: reader.tokens(0), syntax, is_malformed: reader.is_malformed }
    }

    /// Whether it has a group or a class that is not closed, or a backslash at its end. Matchers differ on these.
    pub fn is_malformed(&self) -> bool {
        self.is_malformed
    }

    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty()
    }

    pub fn is_literal(&self) -> bool {
        self.tokens.iter().all(|token| matches!(token, Token::Character(_)))
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        self.ends(text).last() == Some(&text.len())
    }

    /// The lengths of the prefixes of `text` that match, in order.
    pub fn ends(&self, text: &[u8]) -> Vec<usize> {
        self.advance(&self.tokens, text, vec![0])
    }

    fn advance(&self, tokens: &[Token], text: &[u8], mut places: Vec<usize>) -> Vec<usize> {
        for token in tokens {
            let Some(&first) = places.first() else { break };
            match token {
                Token::Star => places = self.onward(text, first).collect(),
                Token::Group(kind, choices) => {
                    places = self.advance_group(*kind, choices, text, places)
                }
                _ => places.retain_mut(|at| {
                    let next = character(&text[*at..], self.syntax.unicode);
                    next.filter(|(value, _)| self.accepts(token, *value))
                        .map(|(_, length)| *at += length)
                        .is_some()
                }),
            }
        }
        places
    }

    fn onward(&self, text: &[u8], from: usize) -> impl Iterator<Item = usize> {
        boundaries(&text[from..], self.syntax.unicode).into_iter().map(move |at| from + at)
    }

    fn advance_group(
        &self,
        kind: u8,
        choices: &[Vec<Token>],
        text: &[u8],
        places: Vec<usize>,
    ) -> Vec<usize> {
        let once = |from: &[usize]| -> BTreeSet<usize> {
            choices.iter().flat_map(|choice| self.advance(choice, text, from.into())).collect()
        };
        let mut reached = BTreeSet::new();
        if kind == b'!' {
            for from in places {
                let excluded = once(&[from]);
                reached.extend(self.onward(text, from).filter(|end| !excluded.contains(end)));
            }
            return reached.into_iter().collect();
        }
        reached.extend(places.iter().filter(|_| b"?*".contains(&kind)));
        let mut fresh = places;
        while !fresh.is_empty() {
            fresh = once(&fresh)
                .into_iter()
                .filter(|end| reached.insert(*end) && b"*+".contains(&kind))
                .collect();
        }
        reached.into_iter().collect()
    }

    fn accepts(&self, token: &Token, value: u32) -> bool {
        let fold = |value: u32| if self.syntax.ignores_case { lower_case(value) } else { value };
        let holds = |member: &Member| match member {
            Member::Range(low, high) => (fold(*low)..=fold(*high)).contains(&fold(value)),
            Member::Class(holds) => char::from_u32(value).is_some_and(holds),
        };
        match token {
            Token::Character(wanted) => fold(*wanted) == fold(value),
            Token::Set { negated, members } => members.iter().any(holds) != *negated,
            _ => true,
        }
    }
}

fn lower_case(value: u32) -> u32 {
    char::from_u32(value).and_then(|letter| letter.to_lowercase().next()).map_or(value, u32::from)
}

/// For options such as `--exclude`.
pub fn globs(texts: &[&[u8]], unicode: bool) -> Vec<Glob> {
    let syntax = GlobSyntax { unicode, ..GlobSyntax::default() };
    texts.iter().map(|text| Glob::new(text, syntax)).collect()
}

pub fn any_matches(globs: &[Glob], text: &[u8]) -> bool {
    globs.iter().any(|glob| glob.matches(text))
}

/// Whether a glob matches the path, or what follows any of its slashes.
pub fn excludes(globs: &[Glob], path: &[u8]) -> bool {
    let mut starts = [0].into_iter().chain(memchr::memchr_iter(b'/', path).map(|slash| slash + 1));
    starts.any(|start| any_matches(globs, &path[start..]))
}
