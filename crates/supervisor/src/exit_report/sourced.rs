//! What a shell with no name keeps of the files that it sourced.
//!
//! `. v/bin/activate` exports variables, which last, and defines `deactivate` to take them back. So when a line
//! changes the exports, the functions that it got from files last too, with the variables that they name.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::exports::unquote_all;
use crate::JobSpec;

/// What bash names as the file of a function that came from none.
const NO_FILE: [&str; 5] = ["", "bash", "environment", "main", "/dev/fd/187"];

/// The code of each definition to add, and `None` for each to remove. `after` is all that the shell ended with, and
/// `origins` has a line for each function: its name, its line's number and its file.
pub fn changes(
    spec: &JobSpec,
    line: &str,
    (after, origins): (&[(String, String)], &str),
    has_changed_exports: bool,
) -> BTreeMap<String, Option<String>> {
    let left: HashMap<_, _> = after.iter().map(|(name, code)| (name, code)).collect();
    let is_gone = |name: &&String| !left.contains_key(name) && !spec.transient.contains(name);
    let mut changes: BTreeMap<_, _> =
        spec.sourced.keys().filter(is_gone).map(|name| (name.clone(), None)).collect();
    let from_files = origins.lines().filter_map(|origin| {
        let (name, rest) = origin.split_once(' ')?;
        (!NO_FILE.contains(&rest.split_once(' ')?.1)).then(|| format!("{name}()"))
    });
    let from_files: HashSet<_> = from_files.collect();
    let is_sourced_again = from_files.iter().any(|name| spec.sourced.contains_key(name));
    // What the call's own `env` brings is never kept.
    if !(has_changed_exports || is_sourced_again)
        || spec.transient.iter().any(|name| name == "BASH_ENV")
    {
        return changes;
    }
    let functions: Vec<_> =
        after.iter().filter(|(name, _)| from_files.contains(name)).cloned().collect();
    let named: HashSet<_> = functions.iter().flat_map(|(_, code)| identifiers(code)).collect();
    let passing: Vec<_> = spec.transient.iter().filter_map(|name| spec.env.get(name)).collect();
    let is_kept = |(name, code): &&(String, String)| {
        let text = String::from_utf8_lossy(&unquote_all(code.as_bytes())).into_owned();
        let value = text.split_once('=').map_or("", |(_, value)| value);
        named.contains(&**name)
            && !is_assigned_in(line, name)
            && !passing.iter().any(|it| !it.is_empty() && value.contains(*it))
    };
    let variables: Vec<_> =
        after.iter().filter(is_kept).map(|(name, code)| (name.clone(), writable(code))).collect();
    let new = variables
        .into_iter()
        .chain(functions)
        .filter(|(name, code)| spec.sourced.get(name) != Some(code));
    changes.extend(new.map(|(name, code)| (name, Some(code))));
    changes
}

fn is_assigned_in(line: &str, name: &str) -> bool {
    line.split('=').rev().skip(1).any(|before| identifiers(before).next_back() == Some(name))
}

/// A variable that came back read-only would make its file fail when it is sourced again.
fn writable(declaration: &str) -> String {
    match declaration.strip_prefix("declare -").and_then(|rest| rest.split_once(' ')) {
        Some(("r", rest)) => format!("declare -- {rest}"),
        Some((flags, rest)) => format!("declare -{} {rest}", flags.replace('r', "")),
        None => declaration.into(),
    }
}

fn identifiers(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}
