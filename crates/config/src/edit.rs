//! Adds a host to the configuration file, or takes it out.

use std::io::Write;
use std::path::Path;

use runward_proxy::HostRule;
use toml_edit::DocumentMut;

/// Keeps the user's comments and layout, and a link to the file.
pub fn set_host_allowed(
    path: &Path,
    rule: &HostRule,
    is_allowed: bool,
) -> Result<(), Box<dyn std::error::Error>> {
    let path = runward_os::real_path(path).unwrap_or_else(|_| path.to_owned());
    let text = if path.exists() { std::fs::read_to_string(&path)? } else { String::new() };
    let mut document: DocumentMut = text.parse()?;
    let sandbox = document
        .entry("sandbox")
        .or_insert_with(toml_edit::table)
        .as_table_like_mut()
        .ok_or("`sandbox` is not a table")?;
    let hosts =
        sandbox.entry("allow_hosts").or_insert_with(|| toml_edit::value(toml_edit::Array::new()));
    let hosts = hosts.as_array_mut().ok_or("`allow_hosts` is not a list")?;
    hosts
        .retain(|listed| listed.as_str().and_then(|text| text.parse().ok()).as_ref() != Some(rule));
    hosts.extend(is_allowed.then(|| rule.to_string()));

    std::fs::create_dir_all(path.parent().ok_or("it has no directory")?)?;
    let staged = path.with_extension("toml.new");
    let mut file = std::fs::File::create(&staged)?;
    if let Ok(existing) = path.metadata() {
        file.set_permissions(existing.permissions())?;
    }
    file.write_all(document.to_string().as_bytes())?;
    file.sync_all()?;
    drop(file);
    Ok(std::fs::rename(staged, path)?)
}
