//! Rewrites a pattern of jq's regex library, Oniguruma, for ours. What the two might read differently is refused.

use std::sync::LazyLock;

use fancy_regex::{Regex, RegexBuilder};

use crate::jq::escape::refuse;
use crate::jq::lexer::is_among;
use crate::jq::value::{Error, Result};

/// All that a pattern may be made of.
const PIECES: &str = r"(?x)
    [|^$] | \\[bBAzZ] | \A\(\?[ims]+\) | \((?:\?(?:[:=!>]|<[=!]|<[A-Za-z_][0-9A-Za-z_]*>|[ims]+:))?
    | (?: [^\\\[(|^$*+?{] | \{(?![0-9,]) | ESCAPE | \\[1-9](?![0-9]) | \\k<[0-9A-Za-z_]+>
        | \[\^?\]?(?: (?!--|&&|~~)[^\\\[\]] | ESCAPE | \[:(?:alpha|alnum|digit|space|upper|lower|blank|xdigit|punct):\] )*\]
    ) (?: (?:[*+?]|\{[0-9]{1,5}(?:,[0-9]{0,5})?\}) [?+]? )?";
const ESCAPE: &str = r"\\(?:[dDsSwWnrtf\x20-/:;=?@\[-`{-~]|x[0-7][0-9a-fA-F]|x\{[0-9a-fA-F]+\}
    |[pP]\{(?!Is|Bidi|Graph|Print|Word)[A-Z][a-z]*\})";
const MAX_BACKTRACKS: usize = 10_000_000;
const TESTS: &str = r"^ $ \b \B \A \z \Z (?= (?! (?<= (?<!";
/// Oniguruma's classes cover all of Unicode.
const CLASSES: &str = r"alpha=\p{Alphabetic} alnum=\p{Alphabetic}\d digit=\d space=\s upper=\p{Uppercase}
    lower=\p{Lowercase} blank=\p{Zs}\t punct=\p{P}\p{S}";

static PIECE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&PIECES.replace("ESCAPE", ESCAPE)).expect("it is valid"));

/// Also says whether a group was left open.
fn translate(pattern: &str, ends_in_newline: bool) -> Option<(String, bool)> {
    let (mut out, mut open) = (String::new(), Vec::<usize>::new());
    let (mut length, mut last_test) = (0, None);
    for piece in PIECE.find_iter(pattern) {
        let piece = piece.ok()?.as_str();
        length += piece.len();
        let braced = piece.rsplit_once('{').and_then(|(_, rest)| rest.split_once('}'));
        let (least, most) = braced.and_then(|it| it.0.split_once(',')).unwrap_or_default();
        (most.is_empty() || (least.len(), least) <= (most.len(), most)).then_some(())?;
        // Oniguruma rejects most ways to look behind for text of more than one length.
        let is_behind = |at: &usize| matches!(out.get(*at..*at + 4), Some("(?<=" | "(?<!"));
        let is_escape = piece.len() == 2 && piece.starts_with('\\');
        let varies = !is_escape && piece.ends_with(['*', '+', '?', '|', '$']);
        if (varies || !least.is_empty() || piece.starts_with('(')) && open.iter().any(is_behind) {
            return None;
        }
        last_test = is_among(piece, TESTS).then_some(out.len()).or(last_test);
        if piece.starts_with('(') && !piece.ends_with(')') {
            open.push(out.len());
        } else if let Some(counts) = piece.strip_prefix(')') {
            // The libraries disagree on how to repeat a group that may match nothing.
            let start = open.pop()?;
            let is_empty = || Regex::new(&format!("{})", &out[start..])).ok()?.is_match("").ok();
            let is_plain = last_test < Some(start) && !counts.starts_with("{0}") && most != "0";
            let is_safe = || is_plain && (counts == "?" || is_empty() == Some(false));
            (counts.is_empty() || is_safe()).then_some(())?;
        }
        out += &match piece {
            // At a line end that ends the text, Oniguruma's `$` always matches, and its `^` never does.
            "$" if ends_in_newline => r"(?:$|(?=\n\z))".into(),
            "^" if ends_in_newline => r"(?:^(?!\z))".into(),
            r"\Z" => r"(?=\n?\z)".into(),
            _ if piece.starts_with("[:") => piece.into(),
            _ => (CLASSES.split_whitespace().filter_map(|class| class.split_once('=')))
                .fold(piece.to_owned(), |it, (name, all)| it.replace(&format!("[:{name}:]"), all)),
        };
    }
    (length == pattern.len()).then_some((out, !open.is_empty()))
}

/// May say yes when the answer is no.
fn folds(pattern: &str, flags: &str) -> bool {
    flags.contains('i') || ["(?i", "(?m", "(?s"].iter().any(|mode| pattern.contains(mode))
}

/// With the flag `x`, our library joins `a+ ?` and `a{ 1}` into one piece, and keeps a form feed.
fn has_odd_spaces(pattern: &str) -> bool {
    let ends_in_space = |before: &str| before.ends_with(char::is_whitespace);
    pattern.match_indices(['*', '+', '?', '{']).any(|(at, _)| ends_in_space(&pattern[..at]))
        || pattern.contains("{ ")
        || pattern.contains('\x0c')
}

pub fn compile(pattern: &str, flags: &str, ends_in_newline: bool) -> Result<Regex> {
    let (ours, is_open) = translate(pattern, ends_in_newline).unzip();
    if is_open == Some(true) && !flags.contains('x') {
        return Err(Error::Paraphrased("Regex failure: a group is not closed".into()));
    }
    // Oniguruma does not fold the case of a Unicode property.
    let is_ambiguous = folds(pattern, flags) && pattern.to_lowercase().contains(r"\p{");
    let is_ambiguous = is_ambiguous || (flags.contains('x') && has_odd_spaces(pattern));
    let regex = ours.filter(|_| !flags.contains('l') && !is_ambiguous).map(|ours| {
        let mut builder = RegexBuilder::new(&ours);
        builder.case_insensitive(flags.contains('i')).ignore_whitespace(flags.contains('x'));
        builder.dot_matches_new_line(flags.contains(['p', 'm'])).backtrack_limit(MAX_BACKTRACKS);
        builder.find_not_empty(flags.contains('n')).build().ok()
    });
    // Our library keeps only one group of each name.
    let names = pattern.split("(?<").skip(1).filter(|rest| !rest.starts_with(['=', '!'])).count();
    // Oniguruma tries these only at the start of a line.
    let is_anchored = [r"\B.+", r"\B.*"].iter().any(|start| pattern.contains(start));
    let regex = regex
        .flatten()
        .filter(|regex| !is_anchored && regex.capture_names().flatten().count() == names);
    Ok(regex.unwrap_or_else(|| refuse(format_args!("the regex {pattern:?} with flags {flags:?}"))))
}

/// Refuses a character that the two libraries class or fold differently, if the pattern could tell.
pub fn check_letters(text: &str, pattern: &str, flags: &str) {
    let has_words = || [r"\w", r"\W", r"\b", r"\B"].iter().any(|class| pattern.contains(class));
    for letter in text.chars().chain(pattern.chars()).filter(|letter| !letter.is_ascii()) {
        let is_long = letter.to_lowercase().flat_map(char::to_uppercase).count() > 1;
        if (is_long && folds(pattern, flags))
            || ("²³¹¼½¾\u{200c}\u{200d}".contains(letter) && has_words())
        {
            refuse(format_args!("{letter:?} with the regex {pattern:?}"));
        }
    }
}
