//! Values that are checked as the file is read, so that an error names its line.

use std::path::{Path, PathBuf};

use serde::Deserialize;

/// The tenant of the `token` file and of session `default`.
pub const DEFAULT_TENANT: &str = "default";

/// The tenant of the sessions that `runward run` and `runward mcp` make. No token but the owner's reaches it.
pub const OWNER_TENANT: &str = "owner";

pub(crate) fn users_own_tenants() -> Vec<String> {
    vec![DEFAULT_TENANT.into(), OWNER_TENANT.into()]
}

/// Absolute, with `~/` expanded.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "PathBuf")]
pub struct GrantedPath(pub PathBuf);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct VariableName(pub String);

impl TryFrom<PathBuf> for GrantedPath {
    type Error = &'static str;

    fn try_from(path: PathBuf) -> Result<Self, Self::Error> {
        let home = std::env::home_dir().unwrap_or_default();
        let path =
            path.strip_prefix("~").map_or_else(|_| path.clone(), |relative| home.join(relative));
        if !path.is_absolute() {
            Err("expected an absolute path, or one that starts with ~/")
        } else if path.parent().is_none()
            || path == home
            || ["/tmp", "/private/tmp"].iter().any(|tmp| path == Path::new(tmp))
        {
            Err("the sandbox has its own; name a directory inside it, or turn the sandbox off")
        } else {
            Ok(Self(path))
        }
    }
}

impl TryFrom<String> for VariableName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_plain
            .then_some(Self(name))
            .ok_or("expected a variable's name: letters, digits and underscores")
    }
}
