//! The paths that `sandbox.hide` keeps from commands and file actions.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Patterns as in a `.gitignore` at the top of the workspace.
#[derive(Clone, Debug, Default)]
pub struct Hidden {
    patterns: Vec<String>,
    matcher: Option<Gitignore>,
}

impl Hidden {
    /// An error names the pattern that is wrong.
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        let (mut builder, mut normal) = (GitignoreBuilder::new(""), Vec::new());
        for given in patterns {
            let pattern =
                given.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(given);
            // A whole directory can be covered at once, with the files that come into it later.
            let pattern = match pattern.strip_suffix("/**").or(pattern.strip_suffix("/*")) {
                Some(directory) if directory.contains('/') => format!("{directory}/"),
                Some(directory) => format!("/{directory}/"),
                None => pattern.to_owned(),
            };
            let leads_out = pattern.starts_with('~') || pattern.split('/').any(|name| name == "..");
            if leads_out || pattern.trim_matches(['/', '*', ' ', '.']).is_empty() {
                return Err(format!("`{given}` does not name files inside the workspace"));
            }
            builder
                .case_insensitive(crate::platform::IGNORES_CASE)
                .map_err(|error| error.to_string())?;
            builder.add_line(None, &pattern).map_err(|error| error.to_string())?;
            normal.push(pattern);
        }
        let matcher = builder.build().map_err(|error| error.to_string())?;
        Ok(Self { matcher: (!normal.is_empty()).then_some(matcher), patterns: normal })
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// `path` is relative to the workspace, and has no link in it.
    pub fn covers(&self, path: &Path, is_directory: bool) -> bool {
        self.matcher.as_ref().is_some_and(|matcher| {
            !path.has_root() && matcher.matched_path_or_any_parents(path, is_directory).is_ignore()
        })
    }

    /// The paths that patterns without wildcards name, which need not exist.
    pub fn plain_paths(&self) -> impl Iterator<Item = &Path> {
        let plain = self.patterns.iter().filter(|it| !it.contains(['*', '?', '[', '\\', '!', '{']));
        plain.map(|pattern| Path::new(pattern.trim_matches('/')))
    }
}

impl PartialEq for Hidden {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}
