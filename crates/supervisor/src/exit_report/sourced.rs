//! What a shell with no name keeps of the files that it sourced.
//!
//! `. v/bin/activate` exports variables, which last, and defines `deactivate` to take them back. So when a line
//! changes the exports, the functions that it did not spell out itself last too, with the variables that they name.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::JobSpec;

/// The code of each definition to add, and `None` for each to remove. `after` is all that the shell ended with.
pub fn changes(
    spec: &JobSpec,
    line: &str,
    after: &[(String, String)],
    has_changed_exports: bool,
) -> BTreeMap<String, Option<String>> {
    let left: HashMap<_, _> = after.iter().map(|(name, code)| (name, code)).collect();
    let gone = spec.sourced.keys().filter(|name| !left.contains_key(name));
    let mut changes: BTreeMap<_, _> = gone.map(|name| (name.clone(), None)).collect();
    // What the call's own `env` brings is never kept.
    if !has_changed_exports || spec.transient.iter().any(|name| name == "BASH_ENV") {
        return changes;
    }
    let spelt_out = defined_in(line);
    let functions: Vec<_> = (after.iter())
        .filter(|(name, _)| {
            name.strip_suffix("()").is_some_and(|name| {
                !spelt_out.contains(name) && !spec.env.contains_key(&format!("BASH_FUNC_{name}%%"))
            })
        })
        .collect();
    let named: HashSet<_> = functions.iter().flat_map(|(_, code)| identifiers(code)).collect();
    let in_line: HashSet<_> = identifiers(line).collect();
    let variables =
        after.iter().filter(|(name, _)| named.contains(&**name) && !in_line.contains(&**name));
    let new =
        variables.chain(functions).filter(|(name, code)| spec.sourced.get(name) != Some(code));
    changes.extend(new.map(|(name, code)| (name.clone(), Some(code.clone()))));
    changes
}

/// The words that come before a `(` or after `function`.
fn defined_in(line: &str) -> HashSet<&str> {
    let is_separator = |letter: char| letter.is_whitespace() || "\"'`(){};|&".contains(letter);
    let before = line.split('(').rev().skip(1);
    let before = before.filter_map(|text| text.trim_end().rsplit(is_separator).next());
    let after = line.split("function").skip(1);
    before.chain(after.filter_map(|text| text.trim_start().split(is_separator).next())).collect()
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}
