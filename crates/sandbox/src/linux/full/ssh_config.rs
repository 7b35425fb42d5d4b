//! Finds the files that the system's ssh config includes.
//!
//! In a user namespace root's files seem to belong to a stranger, and ssh refuses to include such a file. So the
//! sandbox shows a copy of each, which belongs to the user.

use std::path::{Path, PathBuf};

const DIRECTORY: &str = "/etc/ssh";
const MAX_FILES: usize = 64;

/// Each one's real path and its text.
pub fn included_files() -> Vec<(PathBuf, Vec<u8>)> {
    let mut found: Vec<(PathBuf, Vec<u8>)> = Vec::new();
    let mut unread = Vec::from_iter(std::fs::read(Path::new(DIRECTORY).join("ssh_config")));
    while let Some(text) = unread.pop().filter(|_| found.len() < MAX_FILES) {
        for line in String::from_utf8_lossy(&text).lines() {
            let mut words = line.split([' ', '\t', '=', '"']).filter(|word| !word.is_empty());
            let is_include = words.next().is_some_and(|word| word.eq_ignore_ascii_case("include"));
            for path in
                words.filter(|_| is_include).flat_map(matching).flat_map(std::fs::canonicalize)
            {
                if let (Ok(text), true) =
                    (std::fs::read(&path), found.iter().all(|(it, _)| *it != path))
                {
                    unread.push(text.clone());
                    found.push((path, text));
                }
            }
        }
    }
    found
}

/// A copy too many does no harm, so a pattern stands for its whole directory.
fn matching(pattern: &str) -> Vec<PathBuf> {
    let path = Path::new(DIRECTORY).join(pattern);
    match path.parent().filter(|_| pattern.contains(['*', '?', '['])) {
        Some(directory) => {
            let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
            entries.map(|entry| entry.path()).collect()
        }
        None => vec![path],
    }
}
