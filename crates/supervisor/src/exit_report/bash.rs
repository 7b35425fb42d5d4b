//! Learns what a command line changes in a fresh bash.
//!
//! bash gets the command as `bash -c` would. A prelude, which it reads through `BASH_ENV`, restores a named shell's
//! state and sets an exit trap that reports the new state on descriptor 188.

use std::path::Path;

use runward_protocol::Env;

use super::exports;
use crate::{ExitReport, JobSpec, NamedShellState, Program};

const PRELUDE: &str = include_str!("prelude/common.bash");
const NAMED_PRELUDE: &str = include_str!("prelude/named.bash");
const TRAP_PRELUDE: &str = include_str!("prelude/trap.bash");

/// `None` when the shell left no whole report, as after `exec`.
pub fn parse_report(report: &[u8], before: &Env, spec: &JobSpec) -> Option<ExitReport> {
    let mut sections = report.strip_suffix(b"\0end")?.split(|byte| *byte == 0);
    let exported = exports::parse(sections.next()?);
    let mut exit_report = exports::compare(before, &exported);
    let cwd = sections.next().and_then(|cwd| str::from_utf8(cwd).ok()?.strip_suffix('\n'));
    let cwd = cwd.map(|cwd| spec.secrets.mask(cwd).into_owned());
    exit_report.moved_to = cwd.clone().filter(|cwd| spec.cwd != Path::new(cwd));
    let is_named = matches!(spec.program, Program::Shell { definitions: Some(_), .. });
    exit_report.named = cwd.filter(|_| is_named).map(|cwd| {
        let mut definitions = Vec::new();
        while let (Some(Ok(name)), Some(code)) =
            (sections.next().map(str::from_utf8), sections.next())
        {
            if exported.contains_key(name) || spec.transient.iter().any(|skipped| skipped == name) {
                continue;
            }
            let holds_secret =
                spec.secrets.appear_in(code) || spec.secrets.appear_in(exports::unquote_all(code));
            match str::from_utf8(code) {
                Ok(_) if holds_secret => {
                    exit_report.notes.push(format!("`{name}` was not kept: it holds a secret."))
                }
                Ok(code) => definitions.push((name.to_owned(), code.to_owned())),
                Err(_) => {
                    exit_report.notes.push(format!("`{name}` was not kept: it is not UTF-8."))
                }
            }
        }
        NamedShellState { cwd, definitions }
    });
    Some(exit_report)
}

/// The prelude and bash's arguments. A command longer than `max_argument_bytes` travels in the prelude.
pub fn call(
    command: &str,
    definitions: Option<&str>,
    env: &Env,
    max_argument_bytes: usize,
) -> (String, Vec<String>) {
    let mut prelude = PRELUDE.to_owned();
    if command.contains("trap") && ["EXIT", "exit", " 0"].iter().any(|name| command.contains(name))
    {
        prelude += TRAP_PRELUDE;
    }
    if let Some(definitions) = definitions {
        prelude += NAMED_PRELUDE;
        if !definitions.is_empty() {
            // A function that was defined under extglob cannot be parsed without it. The definitions end by resetting it.
            prelude += &format!("shopt -s extglob\neval {} 2>/dev/null\n", quote(definitions));
        }
        prelude += "shopt -s expand_aliases\n";
    }
    if let Some(own) = env.get("BASH_ENV") {
        prelude +=
            &format!("export BASH_ENV={}\n[[ ! -r $BASH_ENV ]] || . \"$BASH_ENV\"\n", quote(own));
    }
    if let Some(own) = env.get("POSIXLY_CORRECT") {
        prelude += &format!("export POSIXLY_CORRECT={}\n", quote(own));
    }
    let argument = if command.len() > max_argument_bytes {
        prelude += &format!("__runward_command={}\n", quote(command));
        r#"eval "$__runward_command""#
    } else {
        command
    };
    (prelude, argv(argument))
}

pub fn argv(command: &str) -> Vec<String> {
    // Without --norc, a bash that sees SSH_CLIENT reads ~/.bashrc in place of BASH_ENV.
    ["bash", "--norc", "-c", "--", command].map(String::from).into()
}

pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
