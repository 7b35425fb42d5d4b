//! Reads files of ignore rules, and applies them as git does.

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use ignore::gitignore::Gitignore;
use ignore::gitignore::GitignoreBuilder;

use crate::platform::IGNORES_CASE;
use crate::text::BOM;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The rules of `file`, for the directory `dir` of the workspace. As for git, a file that cannot be read and a line that
/// cannot be parsed ignore nothing.
pub fn read(dir: &Path, file: Option<File>) -> Gitignore {
    let mut bytes = Vec::new();
    if file.is_none_or(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).is_err()) {
        return Gitignore::empty();
    }
    let mut builder = GitignoreBuilder::new(Path::new("/").join(dir));
    let _ = builder.case_insensitive(IGNORES_CASE);
    for line in String::from_utf8_lossy(&bytes).trim_start_matches(BOM).lines() {
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// The first of `rules` that mentions `path` decides, so give the innermost first.
pub fn is_ignored<'a>(
    rules: impl Iterator<Item = &'a Gitignore>,
    path: &Path,
    is_dir: bool,
) -> bool {
    let path = Path::new("/").join(path);
    let mut verdicts = rules.map(|rules| rules.matched(&path, is_dir));
    verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
}
