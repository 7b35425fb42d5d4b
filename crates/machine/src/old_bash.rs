//! Bash before version 4, which macOS ships, and the text that it would misread.
//!
//! It finds the end of `$(…)` by counting quotes and brackets, even inside a here-document. So a `)` in a commit
//! message ends the substitution early, and the rest of the message is run.

use std::sync::LazyLock;

use regex::Regex;
use runward_protocol::{Error, ErrorKind, Language, Result, RunScript, Work};

#[cfg(unix)]
pub fn version_if_old(bash: &std::path::Path) -> Option<String> {
    let output = std::process::Command::new(bash)
        .args(["-c", "echo $BASH_VERSION"])
        .env_clear()
        .output()
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let version = text.split('(').next()?.trim();
    (version.split('.').next()?.parse::<u32>().ok()? < 4).then(|| version.to_owned())
}

pub fn check(version: &str, work: &Work) -> Result<()> {
    let (field, text) = match work {
        Work::RunShell(shell) if shell.resource.is_none() => ("command", &shell.command),
        Work::RunScript(RunScript { language: Language::Bash | Language::Sh, script, .. }) => {
            ("script", script)
        }
        _ => return Ok(()),
    };
    if !is_misread(text) {
        return Ok(());
    }
    let problem = format!(
        "bash {version} misreads a here-document inside $(…) that has an unpaired quote or bracket"
    );
    let suggestion = "Give the here-document to the program itself, as in `git commit -F - <<'EOF'`, or install a newer bash.";
    Err(Error::new(ErrorKind::InvalidArguments, format!("`{field}`: {problem}"), suggestion))
}

fn is_misread(text: &str) -> bool {
    static MARKS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[$<>]?\(|\)|<<<|<<-?[ \t]*['"\\]?([\w.-]+)"#).expect("it is valid")
    });
    // For each open bracket, whether it is or lies in a substitution.
    let (mut open, mut position) = (Vec::new(), 0);
    while let Some(mark) = MARKS.captures_at(text, position) {
        position = mark.get_match().end();
        let is_inside = open.last() == Some(&true);
        match (&mark[0], mark.get(1)) {
            (_, Some(delimiter)) => {
                let mut lines = text[position..].split_inclusive('\n');
                position += lines.next().map_or(0, str::len);
                let length: usize =
                    lines.take_while(|it| it.trim() != delimiter.as_str()).map(str::len).sum();
                let body = &text[position..position + length];
                // It takes a `#` for a comment in some places and not in others.
                let uncommented =
                    body.lines().filter_map(|line| line.split('#').next()).collect::<String>();
                if is_inside && !(is_balanced(body) && is_balanced(&uncommented)) {
                    return true;
                }
                position += length;
            }
            ("<<<", _) => {}
            (")", _) => _ = open.pop(),
            (bracket, _) => open.push(is_inside || bracket != "("),
        }
    }
    false
}

fn is_balanced(text: &str) -> bool {
    let (mut depth, mut quote, mut characters) = (0_usize, None, text.chars());
    while let Some(character) = characters.next() {
        match (character, quote) {
            _ if quote == Some(character) => quote = None,
            ('\\', _) if quote != Some('\'') => _ = characters.next(),
            ('\'' | '"' | '`', None) => quote = Some(character),
            ('(', None) => depth += 1,
            (')', None) if depth == 0 => return false,
            (')', None) => depth -= 1,
            _ => {}
        }
    }
    depth == 0 && quote.is_none()
}

#[cfg(test)]
mod tests {
    use super::is_misread;

    #[test]
    fn only_an_unpaired_mark_in_a_substituted_here_document_is_refused() {
        let commit = |body: &str| format!("git commit -m \"$(cat <<'E'\n{body}\nE\n)\"");
        for body in ["Docs: 1) never run `git reset --hard` here", "it's", "a (b", "(fixes #1)"] {
            assert!(is_misread(&commit(body)), "{body}");
            assert!(!is_misread(&format!("a=$(pwd); (cat <<'E'\n{body}\nE\n)")), "{body}");
        }
        assert!(!is_misread(&commit("Run `make` (twice), \"it's\" fine")));
    }
}
