//! The words of one command, and the usual ways to read its options.

use std::borrow::Cow;

/// How many words stay at each end of a command that is judged in pieces.
const KEPT_WORDS: usize = 32;
/// Rules and wrappers copy the words that they are given, so text counts this many times.
pub(crate) const TEXT_COPIES: usize = 3;
/// The memory of a word besides its text: its slots in lists, and its smallest blocks.
pub(crate) const WORD_BYTES: usize = 192;

/// One word, after quote removal and whatever expansion can be done ahead of time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Arg {
    /// A part that is known only at run time stays in shell form, such as `$DIR`.
    pub text: String,
    pub dynamic: bool,
}

impl Arg {
    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), dynamic: false }
    }

    pub fn unknown() -> Self {
        Self { text: "${_}".into(), dynamic: true }
    }
}

/// `/bin/rm` and `RM.exe` are both `rm`: some file systems ignore case.
pub(crate) fn program_name(word: &str) -> Cow<'_, str> {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    let name = match name.rsplit_once('.') {
        Some((stem, end))
            if ["exe", "com", "cmd", "bat", "ps1"].iter().any(|e| end.eq_ignore_ascii_case(e)) =>
        {
            stem
        }
        _ => name,
    };
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        name.to_ascii_lowercase().into()
    } else {
        name.into()
    }
}

/// The program that `word` names, if its last component can be seen.
pub(crate) fn visible_program(word: &Arg) -> Option<Cow<'_, str>> {
    let name = program_name(&word.text);
    (!word.dynamic || !name.contains('$')).then_some(name)
}

pub(crate) fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

pub(crate) fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| !c.is_ascii_digit())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn flags(args: &[Arg]) -> impl Iterator<Item = &str> {
    args.iter().map(|arg| &*arg.text).take_while(|text| *text != "--").filter(|text| is_flag(text))
}

/// Whether `-x` is given, alone or in a cluster.
pub(crate) fn has_short(args: &[Arg], letter: char) -> bool {
    flags(args)
        .any(|flag| flag[1..].chars().take_while(char::is_ascii_alphanumeric).any(|c| c == letter))
}

/// Whether `--name` is given, perhaps abbreviated as GNU tools and git allow.
pub(crate) fn has_long(args: &[Arg], name: &str) -> bool {
    flags(args)
        .filter_map(|flag| flag.strip_prefix("--")?.split('=').next())
        .any(|given| !given.is_empty() && name.starts_with(given))
}

pub(crate) fn has_option(args: &[Arg], letter: char, name: &str) -> bool {
    has_short(args, letter) || has_long(args, name)
}

pub(crate) fn has_word(args: &[Arg], words: &[&str]) -> bool {
    args.iter().any(|arg| words.contains(&&*arg.text))
}

/// Whether the next word is this flag's value. `valued` lists the options that take one.
pub(crate) fn takes_next(flag: &str, valued: &[&str]) -> bool {
    if valued.contains(&flag) {
        return true;
    }
    // In a cluster, the first letter that takes a value takes the rest of the word.
    let takes_value = |letter| valued.iter().any(|option| option.as_bytes() == [b'-', letter]);
    !flag.starts_with("--") && flag.bytes().position(takes_value) == Some(flag.len() - 1)
}

/// The words from the first one that is neither an option nor an option's value.
pub(crate) fn after_options<'a>(mut args: &'a [Arg], valued: &[&str]) -> &'a [Arg] {
    while let [first, rest @ ..] = args {
        if first.text == "--" {
            return rest;
        }
        if !first.text.starts_with('-') {
            break;
        }
        args = if takes_next(&first.text, valued) { tail(rest) } else { rest };
    }
    args
}

/// The words that are neither options nor their values, wherever they stand.
pub(crate) fn operands<'a>(args: &'a [Arg], valued: &[&str]) -> Vec<&'a Arg> {
    let mut found = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        if arg.text == "--" {
            found.extend(args.by_ref());
        } else if !is_flag(&arg.text) {
            found.push(arg);
        } else if takes_next(&arg.text, valued) {
            args.next();
        }
    }
    found
}

/// The value of `-x VALUE`, `-xVALUE`, `--name VALUE` or `--name=VALUE`.
pub(crate) fn option_value(args: &[Arg], names: &[&str]) -> Option<Arg> {
    args.iter().enumerate().find_map(|(index, arg)| {
        let (name, rest) = names.iter().find_map(|n| Some((n, arg.text.strip_prefix(n)?)))?;
        if rest.is_empty() {
            return args.get(index + 1).cloned();
        }
        let value = if name.len() == 2 { rest } else { rest.strip_prefix('=')? };
        Some(Arg { text: value.into(), dynamic: arg.dynamic })
    })
}

/// What to make of a word that follows a flag and is not the one wanted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Values {
    Skip,
    Keep,
}

/// Whether `args`, flags aside, starts with `wanted`.
pub(crate) fn starts_with_words(args: &[Arg], wanted: &[impl AsRef<str>], values: Values) -> bool {
    let mut wanted = wanted.iter().peekable();
    let mut may_be_value = false;
    for arg in args {
        let Some(next) = wanted.peek() else { break };
        if arg.text == next.as_ref() {
            wanted.next();
        } else if is_flag(&arg.text) || arg.text.starts_with('+') {
            may_be_value = values == Values::Skip && is_flag(&arg.text) && !arg.text.contains('=');
            continue;
        } else if !may_be_value {
            return false;
        }
        may_be_value = false;
    }
    wanted.peek().is_none()
}

/// What it costs to copy or read these words, in bytes.
pub(crate) fn cost(args: &[Arg]) -> usize {
    args.iter().map(|arg| arg.text.len() + size_of::<Arg>()).sum()
}

/// The memory that a word of this text takes, with the copies made of it.
pub(crate) fn footprint(text: &str) -> usize {
    WORD_BYTES + TEXT_COPIES * text.len()
}

/// Reports the words so far of a long command, then drops all but the first and the last few.
///
/// The pieces overlap, and an unknown word stands for what each piece lacks.
pub(crate) fn drop_middle(words: &mut Vec<Arg>, report: impl FnOnce(&[Arg])) {
    if words.len() > 2 * KEPT_WORDS {
        words.push(Arg::unknown());
        report(words);
        words.pop();
        words.splice(KEPT_WORDS..words.len() - KEPT_WORDS, [Arg::unknown()]);
    }
}

pub(crate) fn tail(args: &[Arg]) -> &[Arg] {
    args.get(1..).unwrap_or_default()
}

/// The words as one line, the way `eval` joins them.
pub(crate) fn join(args: &[Arg]) -> String {
    args.iter().map(|arg| &*arg.text).collect::<Vec<_>>().join(" ")
}
