//! The jobs that are not plain host commands: git, notebook cells and the embedded runtime.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::named_enum::named_enum;
use crate::parse::{Fields, check_args, check_name, check_text, shorten};
use crate::{EmbeddedCode, Error, Result};

const MAX_EXEC_FILES: usize = 1000;

named_enum! {
    GitOp {
        Status = "status",
        Diff = "diff",
        Log = "log",
        Show = "show",
        Add = "add",
        Commit = "commit",
        Branch = "branch",
        Switch = "switch",
        Restore = "restore",
        Stash = "stash",
        Fetch = "fetch",
        Pull = "pull",
        Push = "push",
        Remote = "remote",
        Config = "config",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Git {
    pub op: GitOp,
    /// Passed as they are
    #[serde(default)]
    pub args: Vec<String>,
}

impl Git {
    pub fn argv(&self) -> Vec<String> {
        ["git", self.op.as_str()].map(String::from).into_iter().chain(self.args.clone()).collect()
    }
}

impl Fields for Git {
    fn check(&self) -> Result<()> {
        check_args(&self.args)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ipython {
    /// The cell
    pub code: String,
    /// Any name: each has its own state
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel_id: Option<String>,
}

impl Ipython {
    pub fn kernel(&self) -> &str {
        self.kernel_id.as_deref().unwrap_or("default")
    }
}

impl Fields for Ipython {
    fn check(&self) -> Result<()> {
        check_name("kernel_id", self.kernel_id.as_deref())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SourceLanguage {
    #[serde(alias = "js", alias = "node")]
    Javascript,
    #[serde(alias = "sh", alias = "bash")]
    Shell,
}

/// The first that is given of `command`, `files` with `entry`, `source` and `wasm_path` is what runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Exec {
    /// A shell line
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Name to content: written, then entry is run
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    /// One of files
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    /// JavaScript
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<SourceLanguage>,
    /// A WASI module
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wasm_path: Option<String>,
    /// An export to call with args
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// Passed as they are
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
}

impl Exec {
    /// `None` only for a request that does not pass its check.
    pub fn code(&self) -> Option<EmbeddedCode> {
        let is_shell = self.language == Some(SourceLanguage::Shell);
        if let Some(command) = &self.command {
            Some(EmbeddedCode::Shell(command.clone()))
        } else if !self.files.is_empty() || self.entry.is_some() {
            let entry = plain_name(self.entry.as_deref()?);
            let (_, text) = self.files.iter().find(|(name, _)| plain_name(name) == entry)?;
            let is_shell = is_shell || self.language.is_none() && entry.ends_with(".sh");
            Some(if is_shell {
                EmbeddedCode::Shell(text.clone())
            } else {
                EmbeddedCode::Entry(format!("/{entry}"))
            })
        } else if let Some(source) = self.source.clone() {
            Some(if is_shell { EmbeddedCode::Shell(source) } else { EmbeddedCode::Source(source) })
        } else {
            Some(EmbeddedCode::Wasm {
                path: self.wasm_path.clone()?,
                function: self.function.clone(),
            })
        }
    }

    /// The files to write before it runs, by their paths in the workspace.
    pub fn files_to_write(&self) -> impl Iterator<Item = (&str, &str)> {
        let used = self.files.iter().filter(|_| self.command.is_none());
        used.map(|(name, content)| (plain_name(name), content.as_str()))
    }
}

/// To the embedded runtime the workspace is `/`.
fn plain_name(name: &str) -> &str {
    name.trim_start_matches('/').trim_start_matches("./")
}

impl Fields for Exec {
    fn check(&self) -> Result<()> {
        check_args(&self.args)?;
        for (field, text) in [
            ("command", &self.command),
            ("wasm_path", &self.wasm_path),
            ("function", &self.function),
        ] {
            check_text(field, text.as_deref().unwrap_or_default())?;
        }
        if self.files.len() > MAX_EXEC_FILES {
            return Err(Error::invalid("files", format!("has more than {MAX_EXEC_FILES} entries")));
        }
        self.files.keys().try_for_each(|name| check_text("files", name))?;
        match (self.code(), &self.entry) {
            (Some(_), _) => Ok(()),
            (None, Some(entry)) => {
                Err(Error::invalid("entry", format!("{:?} is not in `files`", shorten(entry))))
            }
            (None, None) if !self.files.is_empty() => {
                Err(Error::invalid("entry", "must name one of `files`"))
            }
            (None, None) => Err(Error::invalid(
                "command",
                "give it, or `files` and `entry`, or `source`, or `wasm_path`",
            )),
        }
    }
}
