//! The state of a server and a runner as text that fits any machine: each journal as SQL, and other files as JSON.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use regex::Regex;
use rusqlite::Connection;
use serde_json::Value;

use super::installation::Installation;
use crate::harness::{Host, Server, text};

const NAMES: [&str; 2] = ["server", "runner"];
const PLACEHOLDERS: [&str; 2] = ["/SERVER-ROOT", "/RUNNER-ROOT"];
/// The other files are made anew at each start, and describe the machine.
const LASTING_FILES: &str = r"^(workspace/|state/([^/]*token[^/]*$|logs/|sessions/[^/]+/(workspace/|ledger$|[^/]+\.input$)))";

fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/upgrade/released")
}

/// The installation's processes must have ended. `facts` is what its callers were told.
pub fn save(installation: &Installation, facts: &Value) {
    let hosts = [&installation.server.host, &installation.runner.host];
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let write = |name: &str, content: String| {
        let mut content = content.replace(boot_id.trim(), "an-earlier-boot");
        for (host, placeholder) in hosts.iter().zip(PLACEHOLDERS) {
            content = content.replace(host.root.to_str().unwrap(), placeholder);
        }
        fs::create_dir_all(directory()).unwrap();
        fs::write(directory().join(name), content + "\n").unwrap();
    };
    write("facts.json", format!("{facts:#}"));
    for (host, name) in hosts.iter().zip(NAMES) {
        write(&format!("{name}.sql"), dump(&host.state.join("journal.db")).unwrap());
        write(&format!("{name}.json"), serde_json::to_string_pretty(&lasting_files(host)).unwrap());
    }
}

/// Starts this build on the saved state, and returns the facts too.
pub fn open() -> (Installation, Value) {
    let (server, runner) = (Server::builder(), Host::new());
    let hosts = [&server.host, &runner];
    let read = |name: &str| {
        let mut content = fs::read_to_string(directory().join(name)).unwrap();
        for (host, placeholder) in hosts.iter().zip(PLACEHOLDERS) {
            content = content.replace(placeholder, host.root.to_str().unwrap());
        }
        content
    };
    for (host, name) in hosts.iter().zip(NAMES) {
        let files: BTreeMap<PathBuf, String> =
            serde_json::from_str(&read(&format!("{name}.json"))).unwrap();
        for (path, content) in files {
            let path = host.root.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, content).unwrap();
            fs::set_permissions(path, PermissionsExt::from_mode(0o600)).unwrap();
        }
        let journal = Connection::open(host.state.join("journal.db")).unwrap();
        journal.execute_batch(&read(&format!("{name}.sql"))).unwrap();
    }
    let facts: Value = serde_json::from_str(&read("facts.json")).unwrap();
    (Installation::open(server, runner, text(&facts, "runner_token")), facts)
}

fn lasting_files(host: &Host) -> BTreeMap<String, String> {
    let lasting = Regex::new(LASTING_FILES).unwrap();
    let (mut files, mut directories) = (BTreeMap::new(), vec![host.root.clone()]);
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let name = entry.path().strip_prefix(&host.root).unwrap().to_str().unwrap().to_owned();
            if entry.file_type().unwrap().is_dir() {
                directories.push(entry.path());
            } else if lasting.is_match(&name) {
                files.insert(name, fs::read_to_string(entry.path()).unwrap());
            }
        }
    }
    files
}

fn dump(journal: &Path) -> rusqlite::Result<String> {
    let journal = Connection::open(journal)?;
    let texts = |sql: &str| -> rusqlite::Result<Vec<String>> {
        journal.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
    };
    let mut lines = vec!["-- Written by scripts/make-upgrade-fixture.".to_owned()];
    for name in ["page_size", "journal_mode", "user_version"] {
        lines.extend(texts(&format!(
            "SELECT 'PRAGMA {name} = ' || {name} || ';' FROM pragma_{name}"
        ))?);
    }
    lines.push("BEGIN;".into());
    lines.extend(texts("SELECT sql || ';' FROM sqlite_schema WHERE sql IS NOT NULL")?);
    for table in texts("SELECT name FROM sqlite_schema WHERE type = 'table'")? {
        let columns =
            texts(&format!("SELECT 'quote(' || name || ')' FROM pragma_table_info('{table}')"))?;
        let values = columns.join(" || ', ' || ");
        lines.extend(texts(&format!(
            "SELECT 'INSERT INTO {table} VALUES (' || {values} || ');' FROM {table}"
        ))?);
    }
    lines.push("COMMIT;".into());
    Ok(lines.join("\n"))
}
