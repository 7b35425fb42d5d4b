//! `{a,b}` and `{1..9}`.

use crate::syntax::{Parameter, Part, Word, is_name};

const MAX_WORDS: usize = 2_000_000;
const MAX_BRACES: usize = 1000;
const AMBIGUOUS: &str = "a brace expansion that makes `$`, a backquote or a backslash, or has a quoted comma in a range";
const TOO_MANY: &str = "a brace expansion of more than 2,000,000 words or 1,000 braces";

#[derive(Clone, Copy)]
enum Atom<'a> {
    Byte(u8),
    Part(&'a Part),
}

type Atoms<'a> = Vec<Atom<'a>>;

pub fn has_braces(word: &[Part]) -> bool {
    !matches!(expand(word), Ok(None))
}

/// `None` for a word that braces do not change.
pub fn expand(word: &[Part]) -> Result<Option<Vec<Word>>, &'static str> {
    let count = |part: &Part| match part {
        Part::Literal(text) => text.iter().filter(|byte| **byte == b'{').count(),
        _ => 0,
    };
    match word.iter().map(count).sum() {
        0 => return Ok(None),
        1..=MAX_BRACES => {}
        _ => return Err(TOO_MANY),
    }
    let mut atoms = Vec::new();
    for part in word {
        match part {
            Part::Literal(text) => atoms.extend(text.iter().copied().map(Atom::Byte)),
            _ => atoms.push(Atom::Part(part)),
        }
    }
    let words = alternatives(&atoms)?;
    if matches!(&words[..], [only] if only.len() == atoms.len()) {
        return Ok(None);
    }
    words.iter().map(|atoms| assemble(atoms)).collect::<Result<_, _>>().map(Some)
}

fn alternatives<'a>(atoms: &[Atom<'a>]) -> Result<Vec<Atoms<'a>>, &'static str> {
    let opens = |at: &usize| {
        matches!(atoms[*at..], [Atom::Byte(b'{'), ..])
            && !matches!((at, atoms), (0, [_, Atom::Byte(b'}'), ..]))
    };
    let found =
        (0..atoms.len()).filter(opens).find_map(|open| Some((open, group(&atoms[open + 1..])?)));
    let Some((open, (choices, rest))) = found else { return Ok(vec![atoms.into()]) };
    let mut middles = Vec::new();
    match &choices[..] {
        [only] if only.iter().any(|atom| matches!(atom, Atom::Part(part) if has_comma(part))) => {
            return Err(AMBIGUOUS);
        }
        [only] if !only.iter().any(|atom| matches!(atom, Atom::Byte(b','))) => match sequence(only)
        {
            Some(items) => middles.extend(
                items.take(MAX_WORDS + 1).map(|item| item.bytes().map(Atom::Byte).collect()),
            ),
            None => middles.push(atoms[open..atoms.len() - rest.len()].to_vec()),
        },
        _ => {
            for choice in choices {
                middles.extend(alternatives(choice)?);
                if middles.len() > MAX_WORDS {
                    return Err(TOO_MANY);
                }
            }
        }
    }
    let ends = alternatives(rest)?;
    if middles.len() * ends.len() > MAX_WORDS {
        return Err(TOO_MANY);
    }
    Ok(middles
        .iter()
        .flat_map(|middle| ends.iter().map(|end| [&atoms[..open], &middle[..], end].concat()))
        .collect())
}

fn has_comma(part: &Part) -> bool {
    match part {
        Part::Literal(text) | Part::Quoted(text) => text.contains(&b','),
        Part::DoubleQuoted(parts) => parts.iter().any(has_comma),
        _ => false,
    }
}

/// Bash expands braces in the word's text, so `$a{b,c}` is `$ab $ac`.
fn assemble(atoms: &[Atom<'_>]) -> Result<Word, &'static str> {
    let mut word = Vec::new();
    for atom in atoms {
        match (atom, word.last_mut()) {
            (Atom::Byte(b'\\' | b'`'), _) => return Err(AMBIGUOUS),
            (_, Some(Part::Literal(text))) if text.ends_with(b"$") => return Err(AMBIGUOUS),
            (Atom::Byte(byte), Some(Part::Literal(text))) => text.push(*byte),
            (Atom::Byte(byte), Some(Part::Parameter(parameter)))
                if !parameter.is_braced
                    && is_name(&[parameter.name.as_bytes(), &[*byte]].concat()) =>
            {
                *parameter =
                    Parameter::bare(format!("{}{}", parameter.name, char::from(*byte))).into()
            }
            (Atom::Byte(byte), _) => word.push(Part::Literal(vec![*byte])),
            (Atom::Part(part), _) => word.push((*part).clone()),
        }
    }
    Ok(word)
}

/// What lies between the commas, and what follows the closing brace. A brace closes only after a comma or `..`.
fn group<'a, 'b>(atoms: &'b [Atom<'a>]) -> Option<(Vec<&'b [Atom<'a>]>, &'b [Atom<'a>])> {
    let (mut choices, mut start, mut depth, mut has_dots) = (Vec::new(), 0, 0_usize, false);
    for (at, atom) in atoms.iter().enumerate() {
        match atom {
            Atom::Byte(byte)
                if depth == 0 && (*byte == b',' || (*byte == b'}' && (has_dots || start > 0))) =>
            {
                choices.push(&atoms[start..at]);
                start = at + 1;
                if *byte == b'}' {
                    return Some((choices, &atoms[start..]));
                }
            }
            Atom::Byte(b'.') if depth == 0 => {
                has_dots |= matches!(atoms[at + 1..], [Atom::Byte(b'.'), next, ..] if !matches!(next, Atom::Byte(b'}')))
            }
            Atom::Byte(b'{') => depth += 1,
            Atom::Byte(b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

fn sequence(atoms: &[Atom<'_>]) -> Option<impl Iterator<Item = String> + use<>> {
    let letter =
        |atom: &Atom<'_>| if let Atom::Byte(byte) = atom { Some(char::from(*byte)) } else { None };
    let text: String = atoms.iter().map(letter).collect::<Option<_>>()?;
    let (first, rest) = text.split_once("..")?;
    let (last, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let (from, to, letters) = match (first.as_bytes(), last.as_bytes()) {
        ([from], [to]) if from.is_ascii_alphabetic() && to.is_ascii_alphabetic() => {
            (i64::from(*from), i64::from(*to), true)
        }
        _ => (first.parse().ok()?, last.parse().ok()?, false),
    };
    let is_padded = |end: &str| matches!(end.trim_start_matches('-').as_bytes(), [b'0', _, ..]);
    let width = if is_padded(first) || is_padded(last) { first.len().max(last.len()) } else { 0 };
    let step = step.parse::<i64>().ok()?.unsigned_abs().max(1);
    Some((0..=from.abs_diff(to) / step).map(move |count| {
        let value = if from <= to {
            from.wrapping_add_unsigned(count * step)
        } else {
            from.wrapping_sub_unsigned(count * step)
        };
        if letters { char::from(value as u8).into() } else { format!("{value:0width$}") }
    }))
}
