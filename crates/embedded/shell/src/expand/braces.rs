//! `{a,b}` and `{1..9}`.

use crate::syntax::{Part, Word};

const MAX_WORDS: usize = 2_000_000;
const MAX_BRACES: usize = 1000;
const TOO_MANY: &str = "a brace expansion of more than 2,000,000 words or 1,000 braces";

#[derive(Clone, Copy)]
enum Atom<'a> {
    Byte(u8),
    Part(&'a Part),
}

type Atoms<'a> = Vec<Atom<'a>>;

/// `None` for a word without braces.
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
    let mut words = Vec::new();
    expand_from(&atoms, 0, &mut words)?;
    Ok(Some(words))
}

fn expand_from(atoms: &[Atom<'_>], from: usize, words: &mut Vec<Word>) -> Result<(), &'static str> {
    for open in (from..atoms.len()).filter(|at| matches!(atoms[*at], Atom::Byte(b'{'))) {
        let Some((mut choices, rest)) = group(&atoms[open + 1..]) else { continue };
        if let [only] = &choices[..] {
            let Some(items) = sequence(only) else { continue };
            let items = items.take(MAX_WORDS + 1);
            choices = items.map(|item| item.bytes().map(Atom::Byte).collect()).collect();
        }
        return choices.iter().try_for_each(|choice| {
            expand_from(&[&atoms[..open], choice, rest].concat(), open, words)
        });
    }
    let mut word = Vec::new();
    for atom in atoms {
        match (atom, word.last_mut()) {
            (Atom::Byte(byte), Some(Part::Literal(text))) => text.push(*byte),
            (Atom::Byte(byte), _) => word.push(Part::Literal(vec![*byte])),
            (Atom::Part(part), _) => word.push((*part).clone()),
        }
    }
    words.push(word);
    if words.len() > MAX_WORDS { Err(TOO_MANY) } else { Ok(()) }
}

/// What lies between the commas, and what follows the closing brace.
fn group<'a, 'b>(atoms: &'b [Atom<'a>]) -> Option<(Vec<Atoms<'a>>, &'b [Atom<'a>])> {
    let (mut choices, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, atom) in atoms.iter().enumerate() {
        match atom {
            Atom::Byte(byte @ (b',' | b'}')) if depth == 0 => {
                choices.push(atoms[start..at].to_vec());
                start = at + 1;
                if *byte == b'}' {
                    return Some((choices, &atoms[start..]));
                }
            }
            Atom::Byte(b'{') => depth += 1,
            Atom::Byte(b'}') => depth -= 1,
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
    let is_padded = |end: &str| end.trim_start_matches('-').starts_with('0') && end.len() > 1;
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
