//! Finds the paths in error messages.

use std::sync::LazyLock;

use regex::Regex;

/// Each group is one kind of [`Failure`], in their order.
static FAILURES: LazyLock<Regex> = LazyLock::new(|| {
    let groups = [
        "(?i-u:read-?only file ?system)|EROFS",
        "(?i-u:resource busy)|EBUSY|Invalid cross-device link",
        "(?i-u:permission denied|operation not permitted)|EACCES|EPERM|AccessDenied",
        "(?i-u:no such file|directory nonexistent)|ENOENT|does not exist|does not appear to be a git repository",
    ];
    Regex::new(&groups.map(|group| format!("({group})")).join("|")).expect("it is valid")
});
static WRITING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)(^|[ :])(creat|writ|mkdir|touch|remov|unlink|mov(e|ing)|renam|chang(e|ing) (permissions|owner)|setting|lock|tee:|nonexistent)")
        .expect("it is valid")
});
/// A quoted name, a whole clause that is a path, or a word.
static NAMES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"['‘`]([^'’`]+)['’`]|"([^"]+)"|(?:^|: )(\.{0,2}/[^:'"]*)|([^ \t'"‘’`:;,()=<>\[\]]+)"#,
    )
    .expect("it is valid")
});
const MAX_LINE_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    ReadOnly,
    Busy,
    Denied,
    Missing,
}

pub struct Mention<'a> {
    pub failure: Failure,
    pub speaks_of_writing: bool,
    /// `Some(false)` if it makes a file.
    pub makes_directory: Option<bool>,
    /// Whatever could be the path, the likeliest first.
    pub names: Vec<&'a str>,
}

pub fn has_failure(text: &str) -> bool {
    !text.is_empty() && FAILURES.is_match(text)
}

pub fn mentions(text: &str) -> impl Iterator<Item = Mention<'_>> {
    text.lines().filter(|line| line.len() <= MAX_LINE_BYTES).filter_map(|line| {
        let found = FAILURES.captures(line)?;
        let kinds = [Failure::ReadOnly, Failure::Busy, Failure::Denied, Failure::Missing];
        let (failure, _) =
            kinds.into_iter().zip(found.iter().skip(1)).find(|(_, group)| group.is_some())?;
        // A message begins with its program's name, unless a path and the failure are all that it has.
        let rest = line.split_once(": ").map(|(_, rest)| rest).filter(|rest| {
            rest.len() > found[0].len() + " or directory".len() || rest.contains(": ")
        });
        let names = NAMES
            .captures_iter(rest.unwrap_or(line))
            .filter_map(|it| Some(it.iter().skip(1).flatten().next()?.as_str()));
        let mut names: Vec<_> = names.collect();
        names.reverse();
        let says = |words: [&str; 2]| words.iter().any(|word| line.contains(word));
        let makes_directory = (says(["mkdir", "create directory"]).then_some(true)).or(says([
            "touch",
            "regular file",
        ])
        .then_some(false));
        Some(Mention { failure, speaks_of_writing: WRITING.is_match(line), makes_directory, names })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tools_wording_gives_the_path() {
        for (line, failure, writes, path) in [
            (
                "/bin/bash: line 1: /a b/c: Read-only file system",
                Failure::ReadOnly,
                false,
                "/a b/c",
            ),
            (
                "mkdir: cannot create directory ‘../x’: Permission denied",
                Failure::Denied,
                true,
                "../x",
            ),
            (
                "FileNotFoundError: [Errno 2] No such file or directory: '/a/b'",
                Failure::Missing,
                false,
                "/a/b",
            ),
            ("Error: EACCES: permission denied, mkdir '/a/b'", Failure::Denied, true, "/a/b"),
            ("open /a/b: no such file or directory", Failure::Missing, false, "/a/b"),
            (
                "error: could not write config file .git/config: Device or resource busy",
                Failure::Busy,
                true,
                ".git/config",
            ),
        ] {
            let mention = mentions(line).next().unwrap();
            let first = mention.names.iter().find(|name| name.contains('/'));
            assert_eq!(
                (mention.failure, mention.speaks_of_writing, first),
                (failure, writes, Some(&path)),
                "{line}"
            );
        }
    }
}
