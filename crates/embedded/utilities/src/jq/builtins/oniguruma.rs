//! Rewrites a pattern of jq's regex library, Oniguruma, for ours. What the two might read differently is refused.

use fancy_regex::{Regex, RegexBuilder};

use crate::jq::escape::refuse;
use crate::jq::value::{Error, Result};

/// Oniguruma's cover all of Unicode.
const CLASSES: [(&str, &str); 10] = [
    ("[:alpha:]", r"\p{Alphabetic}"),
    ("[:alnum:]", r"\p{Alphabetic}\d"),
    ("[:digit:]", r"\d"),
    ("[:space:]", r"\s"),
    ("[:upper:]", r"\p{Uppercase}"),
    ("[:lower:]", r"\p{Lowercase}"),
    ("[:blank:]", r"\p{Zs}\t"),
    ("[:xdigit:]", "0-9a-fA-F"),
    ("[:cntrl:]", r"\p{Cc}"),
    ("[:punct:]", r"\p{P}\p{S}"),
];
const PROPERTIES: &str = "L Lu Ll M N Nd P S Z Latin Greek Cyrillic Han Hiragana Katakana";
const GROUPS: [&str; 6] = ["?:", "?=", "?!", "?<=", "?<!", "?>"];

fn literal(letter: char) -> String {
    if letter.is_alphanumeric() { letter.into() } else { format!(r"\x{{{:x}}}", u32::from(letter)) }
}

/// Each of these takes what it reads off the front of `rest`, and gives `None` for what we do not support.
fn take<'p>(rest: &mut &'p str, length: usize) -> Option<&'p str> {
    let (taken, after) = rest.split_at_checked(length)?;
    *rest = after;
    Some(taken)
}

fn letter(rest: &mut &str) -> Option<char> {
    rest.chars().next().inspect(|letter| *rest = &rest[letter.len_utf8()..])
}

fn eat(rest: &mut &str, start: &str) -> bool {
    rest.starts_with(start) && take(rest, start.len()).is_some()
}

fn escape(rest: &mut &str, in_class: bool) -> Option<String> {
    let kind = letter(rest)?;
    let length = match kind {
        'd' | 'D' | 's' | 'S' | 'w' | 'W' | 'n' | 'r' | 't' | 'f' | 'a' | 'e' => 0,
        'Z' if !in_class => return Some(r"(?=\n?\z)".into()),
        'b' | 'B' | 'A' | 'z' if !in_class => 0,
        '1'..='9' if !in_class && !rest.starts_with(char::is_numeric) => 0,
        'k' if !in_class && rest.starts_with('<') => rest.find('>')? + 1,
        'x' if rest.starts_with('{') => rest.find('}')? + 1,
        'x' if rest.starts_with(|digit| matches!(digit, '0'..='7')) => 2,
        'p' | 'P' => {
            let (name, _) = rest.strip_prefix('{')?.split_once('}')?;
            PROPERTIES.split(' ').find(|known| *known == name)?.len() + 2
        }
        _ => return (!kind.is_ascii_alphanumeric()).then(|| literal(kind)),
    };
    Some(format!("\\{kind}{}", take(rest, length)?))
}

fn class(rest: &mut &str) -> Option<String> {
    let mut out = String::from(if eat(rest, "^") { "[^" } else { "[" });
    let member = |rest: &mut &str| match CLASSES.iter().find(|(name, _)| eat(rest, name)) {
        Some((_, members)) => Some(format!("[{members}]")),
        None if rest.starts_with("[:") => None,
        None if eat(rest, "\\") => escape(rest, true),
        None => letter(rest).map(literal),
    };
    loop {
        let first = member(rest)?;
        out += &first;
        if !rest.starts_with("-]") && eat(rest, "-") {
            let last =
                member(rest).filter(|last| !last.starts_with('[') && !first.starts_with('['))?;
            out.extend(["-", &last]);
        }
        if eat(rest, "]") {
            return Some(out + "]");
        }
    }
}

/// How long the quantifier is that begins `text`. A brace that begins none is an ordinary character.
fn quantifier(text: &str) -> Option<usize> {
    let counts = || {
        let (counts, _) = text.strip_prefix('{')?.split_once('}')?;
        let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
        let is_valid =
            !least.is_empty() && [least, most].concat().bytes().all(|byte| byte.is_ascii_digit());
        is_valid.then_some(counts.len() + 2)
    };
    if text.starts_with(['*', '+', '?']) { Some(1) } else { counts() }
}

/// Also gives how many more groups were opened than closed.
fn translate(mut rest: &str, flags: &str, ends_in_newline: bool) -> Option<(String, usize)> {
    let (rest, mut out, mut open) = (&mut rest, String::new(), Vec::new());
    // Where the last thing begins that a quantifier could repeat.
    let mut atom = None;
    while !rest.is_empty() {
        if let Some(length) = quantifier(rest) {
            let (repeated, counts) = (&out[atom.take()?..], take(rest, length)?);
            let bounds = counts
                .trim_matches(['{', '}'])
                .split_once(',')
                .filter(|(_, most)| !most.is_empty());
            let is_backwards =
                bounds.is_some_and(|(least, most)| least.parse::<u32>().ok() > most.parse().ok());
            // Regex libraries disagree on when to stop repeating a group that matches nothing.
            let may_be_empty = || {
                ["(?=", "(?!", "(?<=", "(?<!", r"\b", r"\B"]
                    .iter()
                    .any(|test| repeated.contains(test))
                    || Regex::new(repeated).and_then(|group| group.is_match("")).unwrap_or(true)
            };
            if is_backwards || (repeated.starts_with('(') && counts != "?" && may_be_empty()) {
                return None;
            }
            out += counts;
            out.extend(["?", "+"].into_iter().find(|suffix| eat(rest, suffix)));
            continue;
        }
        let start = out.len();
        let piece = match letter(rest)? {
            ' ' | '\t' | '\n' | '\r' | '\x0c' if flags.contains('x') => continue,
            '#' if flags.contains('x') => {
                *rest = rest.split_once('\n').unwrap_or_default().1;
                continue;
            }
            '\\' => escape(rest, false)?,
            '[' => class(rest)?,
            '(' => {
                let modes =
                    rest.strip_prefix('?').unwrap_or_default().trim_start_matches(['i', 'm', 's']);
                let length = match GROUPS.iter().find(|kind| rest.starts_with(*kind)) {
                    Some(kind) => kind.len(),
                    None if rest.starts_with("?<") => rest.find('>')? + 1,
                    None if modes.starts_with(':') || (start == 0 && modes.starts_with(')')) => {
                        rest.len() - modes.len() + 1
                    }
                    None => 0,
                };
                let kind = take(rest, length)?;
                open.extend((!kind.ends_with(')')).then_some(start));
                format!("({kind}")
            }
            ')' => {
                atom = Some(open.pop()?);
                out.push(')');
                continue;
            }
            // At a line end that ends the text, Oniguruma's `$` always matches, and its `^` never does.
            '$' if ends_in_newline => r"(?:$|(?=\n\z))".into(),
            '^' if ends_in_newline => r"(?:^(?!\z))".into(),
            special @ ('.' | '|' | '^' | '$') => special.into(),
            other => literal(other),
        };
        let is_atom = !piece.starts_with(['(', '|', '^', '$'])
            && ![r"\b", r"\B", r"\A", r"\z"].contains(&&*piece);
        atom = is_atom.then_some(start);
        out += &piece;
    }
    Some((out, open.len()))
}

pub fn compile(pattern: &str, flags: &str, ends_in_newline: bool) -> Result<Regex> {
    let regex = match translate(pattern, flags, ends_in_newline).filter(|_| !flags.contains('l')) {
        Some((_, 1..)) => {
            return Err(Error::paraphrased("Regex failure: a group is not closed".into()));
        }
        Some((ours, _)) => RegexBuilder::new(&ours)
            .case_insensitive(flags.contains('i'))
            .dot_matches_new_line(flags.contains(['p', 'm']))
            .find_not_empty(flags.contains('n'))
            .build()
            .ok(),
        None => None,
    };
    // Our library keeps only one group of each name.
    let names = pattern.matches("(?<").count()
        - pattern.matches("(?<=").count()
        - pattern.matches("(?<!").count();
    let regex = regex.filter(|regex| regex.capture_names().flatten().count() == names);
    Ok(regex.unwrap_or_else(|| {
        refuse(format_args!("the regular expression {pattern:?} with the flags {flags:?}"))
    }))
}

/// Refuses text with a character that the two libraries class or fold differently, if the pattern could tell.
pub fn check_letters(text: &str, pattern: &str, flags: &str) {
    if text.is_ascii() && pattern.is_ascii() {
        return;
    }
    let folds = flags.contains('i')
        || ["(?i", "(?mi", "(?si", "(?msi", "(?smi"].iter().any(|mode| pattern.contains(mode));
    let has_words = [r"\w", r"\W", r"\b", r"\B"].iter().any(|class| pattern.contains(class));
    let differs = |letter: &char| {
        (has_words && "²³¹¼½¾\u{200c}\u{200d}".contains(*letter))
            || (folds
                && (*letter == 'ẞ'
                    || letter.to_uppercase().len() + letter.to_lowercase().len() > 2))
    };
    if let Some(letter) = text.chars().chain(pattern.chars()).find(differs) {
        refuse(format_args!("{letter:?} with the regular expression {pattern:?}"));
    }
}
