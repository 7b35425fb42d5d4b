//! File names in a diff's headers.

use super::Target;

/// A name as git quotes it, or as `diff` follows it with a tab and a time.
pub(super) fn read_name(text: &str) -> String {
    let text = text.trim();
    unquote(text).map_or_else(|| text.split('\t').next().unwrap_or(text).into(), |(name, _)| name)
}

/// The name, and what follows its closing quote.
fn unquote(text: &str) -> Option<(String, &str)> {
    let mut rest = text.strip_prefix('"')?.as_bytes();
    let mut name = Vec::new();
    loop {
        name.push(match *rest.split_off_first()? {
            b'"' => return Some((String::from_utf8(name).ok()?, &text[text.len() - rest.len()..])),
            b'\\' if rest.first()?.is_ascii_digit() => {
                u8::from_str_radix(str::from_utf8(rest.split_off(..3)?).ok()?, 8).ok()?
            }
            b'\\' => {
                let letter = *rest.split_off_first()?;
                b"abtnvfr"
                    .iter()
                    .position(|known| *known == letter)
                    .map_or(letter, |at| at as u8 + 7)
            }
            byte => byte,
        });
    }
}

/// The two names after `diff --git`. Unquoted names with spaces can be told apart because they are equal.
pub(super) fn read_git_names(text: &str) -> Option<(String, String)> {
    let text = text.trim();
    if let Some((old, rest)) = unquote(text) {
        return Some((old, read_name(rest)));
    }
    let halves = text
        .split_at_checked(text.len() / 2)
        .filter(|(old, new)| new.starts_with(' ') && old.get(1..) == new.get(2..));
    let (old, new) =
        halves.or_else(|| Some(text.split_at(text.find(" b/").or_else(|| text.find(' '))?)))?;
    Some((old.into(), read_name(new)))
}

/// What a pair of names means when no other header says.
pub(super) fn target(old: &str, new: &str) -> Target {
    let is_nothing =
        |name: &str| matches!(name, "/dev/null" | "dev/null" | "a/dev/null" | "b/dev/null");
    let bare =
        |name: &str| name.strip_prefix("a/").or(name.strip_prefix("b/")).unwrap_or(name).to_owned();
    if is_nothing(old) {
        return Target::Create(bare(new));
    }
    if is_nothing(new) {
        return Target::Delete(bare(old));
    }
    match (old.split_once('/'), new.split_once('/')) {
        (Some(("a", from)), Some(("b", to))) if from != to => {
            Target::Rename { from: from.into(), to: to.into() }
        }
        // Besides a/ and b/, git can be set to write i/, w/, c/ and o/.
        (Some((left, from)), Some((right, to)))
            if from == to && left != right && left.len() + right.len() == 2 =>
        {
            Target::Update(to.into())
        }
        // Either a prefix or a real directory.
        _ if old == new && bare(new) != new => Target::Either { old: old.into(), new: bare(new) },
        _ if old == new || old == bare(new) => Target::Update(old.into()),
        _ if bare(old) == new => Target::Update(new.into()),
        _ => Target::Either { old: old.into(), new: new.into() },
    }
}
