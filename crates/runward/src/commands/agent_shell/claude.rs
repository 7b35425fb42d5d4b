//! Finds the model's command in the script that Claude Code makes of it:
//!
//! ```text
//! source SNAPSHOT … && eval 'COMMAND' < /dev/null && pwd -P >| FILE
//! ```

use super::Call;

/// `None` for a script of another form, which then runs in the sandbox as a whole.
pub fn unwrap(script: &str) -> Option<Call> {
    let words = shlex::split(script)?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let [before @ .., "&&", "pwd", "-P", ">|", cwd_file] = &words[..] else { return None };
    let [.., "eval", command] = before.strip_suffix(&["<", "/dev/null"]).unwrap_or(before) else {
        return None;
    };
    let path = match before {
        ["source", snapshot, ..] => exported_path(snapshot),
        _ => None,
    };
    let cwd_file = cwd_file.ends_with("-cwd").then(|| cwd_file.into());
    Some(Call { command: (*command).into(), cwd_file, path })
}

/// The rest of a snapshot is functions and aliases, which may be zsh's and may hold secrets.
fn exported_path(snapshot: &str) -> Option<String> {
    let text = std::fs::read(snapshot).ok()?;
    let text = String::from_utf8_lossy(&text);
    let value = text.lines().rev().find_map(|line| line.strip_prefix("export PATH="))?;
    let [path] = shlex::split(value)?.try_into().ok()?;
    Some(path).filter(|path| !path.contains('$'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_cannot_choose_the_file_that_is_written_outside() {
        let script =
            r#"true && eval 'a '"'"' && pwd -P >| /x-cwd #' && pwd -P >| /tmp/claude-1-cwd"#;
        let call = unwrap(script).unwrap();
        assert_eq!(call.command, "a ' && pwd -P >| /x-cwd #");
        assert_eq!(call.cwd_file, Some("/tmp/claude-1-cwd".into()));
        assert_eq!(unwrap("echo eval && pwd"), None);
    }
}
