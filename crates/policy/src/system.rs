//! How the machine that would run a command spells its paths.

use std::borrow::Cow;
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum System {
    Linux,
    Macos,
    Windows,
}

/// A job is always judged by the machine that runs it.
pub(crate) const HERE: System = if cfg!(windows) {
    System::Windows
} else if cfg!(target_os = "macos") {
    System::Macos
} else {
    System::Linux
};

impl System {
    /// One spelling for the usual names of a file, such as `C:\Src` and Git's `/c/src`.
    pub fn comparable(self, path: &Path) -> Cow<'_, Path> {
        let folded = || path.to_string_lossy().to_lowercase();
        let text = match self {
            Self::Linux => return path.into(),
            Self::Macos => {
                let text = folded();
                let is_linked = |rest: &&str| {
                    ["/tmp", "/var", "/etc"].iter().any(|link| Path::new(rest).starts_with(link))
                };
                text.strip_prefix("/private").filter(is_linked).unwrap_or(&text).to_owned()
            }
            Self::Windows => {
                let text = folded().replace('\\', "/");
                match after_drive(&text) {
                    Some(rest) => format!("/{}{rest}", &text[..1]),
                    None => text,
                }
            }
        };
        Cow::Owned(text.into())
    }

    /// Whether the word's text alone cannot tell which file it names: `C:src`, `HKLM:\x`, `%DIR%`, `.. \x`.
    pub fn is_unclear(self, word: &str) -> bool {
        self == Self::Windows
            && (after_drive(word).unwrap_or(word).contains([':', '%'])
                || word.split(['/', '\\']).any(|name| name.ends_with(' ')))
    }

    pub fn same_name(self, one: &str, other: &str) -> bool {
        one == other || self != Self::Linux && one.eq_ignore_ascii_case(other)
    }

    /// On Windows, `/tmp` is another directory in each shell, and may hold the workspace under another name.
    pub fn has_tmp(self) -> bool {
        self != Self::Windows
    }
}

/// What follows `C:`, if the path starts at the root of a drive.
fn after_drive(path: &str) -> Option<&str> {
    let rest = path.strip_prefix(|letter: char| letter.is_ascii_alphabetic())?.strip_prefix(':')?;
    rest.starts_with(['/', '\\']).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_of_one_file_compare_equal() {
        let same = |system: System, one: &str, other: &str| {
            system.comparable(Path::new(one)) == system.comparable(Path::new(other))
        };
        assert!(same(System::Windows, r"C:\Work\App", "/c/work/app"));
        assert!(!same(System::Windows, r"C:\Work", r"D:\Work"));
        assert!(same(System::Macos, "/private/tmp/app", "/tmp/App"));
        assert!(!same(System::Macos, "/private/tmpx", "/tmpx"));
        assert!(!same(System::Linux, "/tmp/app", "/tmp/App"));
    }
}
