//! Finds the file that a program's name stands for.
//!
//! Windows runs a batch file through `cmd.exe`, which reads its arguments again as commands. So one is never started.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use runward_protocol::FailureKind;

use crate::Outcome;

const PROGRAM_EXTENSIONS: [&str; 2] = ["com", "exe"];
const BATCH_EXTENSIONS: [&str; 2] = ["bat", "cmd"];

/// Looks along `search_path`, and never in the current directory unless that names it.
pub fn locate(name: &str, cwd: &Path, search_path: &str) -> Result<Option<PathBuf>, Outcome> {
    let found = if name.contains(['/', '\\', ':']) {
        let path = cwd.join(name);
        complete(&path).or_else(|| std::path::absolute(path).ok().filter(|path| path.is_file()))
    } else {
        std::env::split_paths(search_path)
            .filter(|directory| !directory.as_os_str().is_empty())
            .find_map(|directory| complete(&cwd.join(directory).join(name)))
    };
    let Some(path) = found else { return Ok(None) };
    let problem = if has_extension(&path, &BATCH_EXTENSIONS) {
        "is a batch file, whose arguments cmd.exe would read as commands; use run_shell"
    } else if has_extension(&path, &PROGRAM_EXTENSIONS) || is_image(&path) {
        return Ok(Some(path));
    } else {
        "is not a Windows program; name its interpreter"
    };
    let message = format!("`{}` {problem}", path.display());
    Err(Outcome::not_started(FailureKind::UnsupportedExecutableType, message))
}

/// The file that a shell would run for `path`, with its extension.
fn complete(path: &Path) -> Option<PathBuf> {
    // This drops trailing dots and spaces, as opening the file would, and makes every slash a backslash.
    let path = std::path::absolute(path).ok()?;
    let extensions = [PROGRAM_EXTENSIONS, BATCH_EXTENSIONS].concat();
    if path.is_file() && (has_extension(&path, &extensions) || is_image(&path)) {
        return Some(path);
    }
    extensions.iter().map(|extension| path.with_added_extension(extension)).find(|it| it.is_file())
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    // Not `Path::extension`, for which `.bat` has none. After a colon comes the name of a stream.
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']);
    name.rsplit_once('.')
        .is_some_and(|(_, own)| extensions.iter().any(|wanted| own.eq_ignore_ascii_case(wanted)))
}

fn is_image(path: &Path) -> bool {
    let mut magic = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"MZ"
}
