//! Puts a session's state into a fresh bash, and reads what the bash reports when its line has ended.
//!
//! A report has sections that NULs divide: the exports, the directory, and then each definition's name and code.

use std::path::Path;

use runward_protocol::Env;

use super::{exports, sourced};
use crate::{ExitReport, JobSpec, NamedShellState, Program};

const EXIT_TRAP: &str = include_str!("exit_trap.bash");
/// Ends the report of a shell that a program has replaced.
pub const REPLACED: &[u8] = b"\0exec";
/// The sections that define no variable and no function.
const ORIGINS: &str = "the origins";
const THE_REST: &str = "the rest";
/// These would change how bash starts, so it gets them afterwards.
const HELD_BACK: [&str; 3] = ["BASH_ENV", "LD_PRELOAD", "POSIXLY_CORRECT"];
/// Every bash sets these by itself.
#[rustfmt::skip]
const SHELLS_OWN: [&str; 30] = [
    "_", "BASH", "BASHOPTS", "BASHPID", "COMP_WORDBREAKS", "DIRSTACK", "EPOCHREALTIME", "EPOCHSECONDS", "EUID",
    "FUNCNAME", "GROUPS", "HISTCMD", "HOSTNAME", "HOSTTYPE", "IFS", "LINENO", "MACHTYPE", "OLDPWD", "OPTIND", "OSTYPE",
    "PIPESTATUS", "POSIXLY_CORRECT",
    "PPID", "PWD", "RANDOM", "SECONDS", "SHELLOPTS", "SHLVL", "SRANDOM", "UID",
];

/// `None` when the shell left no whole report.
pub fn parse_report(report: &[u8], before: &Env, spec: &JobSpec) -> Option<ExitReport> {
    let Program::Shell { command, definitions, .. } = &spec.program else { return None };
    let report = report.strip_suffix(REPLACED).unwrap_or(report);
    let mut sections = report.strip_suffix(b"\0end")?.split(|byte| *byte == 0);
    let exported = exports::parse(sections.next()?);
    let mut exit_report = exports::compare(before, &exported);
    let Some(cwd) = sections.next().and_then(|cwd| str::from_utf8(cwd).ok()?.strip_suffix('\n'))
    else {
        return Some(exit_report);
    };
    let cwd = spec.secrets.mask(cwd).into_owned();
    exit_report.moved_to = (spec.cwd != Path::new(&cwd)).then(|| cwd.clone());

    let (mut defined, mut notes) = (Vec::new(), Vec::new());
    let mut origins = String::new();
    while let (Some(Ok(name)), Some(code)) = (sections.next().map(str::from_utf8), sections.next())
    {
        let is_users = !SHELLS_OWN.contains(&name) && !name.starts_with("__runward_");
        let variable =
            name.strip_suffix("()").map_or(name.into(), |it| format!("BASH_FUNC_{it}%%"));
        if name == ORIGINS {
            origins = String::from_utf8_lossy(code).into_owned();
            continue;
        } else if !is_users || exported.contains_key(name) || spec.transient.contains(&variable) {
            continue;
        }
        let shown = if name == THE_REST {
            "The set of aliases, with the umask and the glob options,".into()
        } else {
            format!("`{name}`")
        };
        let holds_secret =
            spec.secrets.appear_in(code) || spec.secrets.appear_in(exports::unquote_all(code));
        match str::from_utf8(code) {
            Ok(_) if holds_secret => {
                notes.push(format!("{shown} was not kept: it holds a secret."))
            }
            Ok(code) => defined.push((name.to_owned(), code.to_owned())),
            Err(_) => notes.push(format!("{shown} was not kept: it is not UTF-8.")),
        }
    }
    if definitions.is_some() {
        exit_report.notes.append(&mut notes);
        exit_report.named = Some(NamedShellState { cwd, definitions: defined });
    } else {
        let has_changed_exports = exit_report.env.0.keys().any(|it| !spec.transient.contains(it));
        exit_report.sourced =
            sourced::changes(spec, command, (&defined, &origins), has_changed_exports);
    }
    Some(exit_report)
}

/// The `NAME=value` of each variable that bash starts with.
#[cfg(unix)]
pub fn starting_variables(env: &Env) -> impl Iterator<Item = String> {
    let given = env.iter().filter(|(name, _)| !HELD_BACK.contains(&name.as_str()));
    given.map(|(name, value)| [name, "=", value].concat())
}

/// What bash runs before the line. For most jobs it is empty.
pub fn restoring_script(spec: &JobSpec) -> String {
    // A function that was defined under extglob cannot be parsed without it.
    let define = |code: &str| format!("shopt -s extglob\neval {} 2>/dev/null\n", quote(code));
    let mut script = match &spec.program {
        Program::Shell { definitions: Some(code), .. } if code.is_empty() => {
            "shopt -s expand_aliases\n".into()
        }
        // These end by setting the glob options.
        Program::Shell { definitions: Some(code), .. } => {
            define(code) + "builtin shopt -s expand_aliases\n"
        }
        _ if spec.sourced.is_empty() => String::new(),
        _ => {
            let restored = spec.sourced.iter().filter(|(name, _)| !spec.env.contains_key(*name));
            let has_extglob = spec.env.get("BASHOPTS").is_some_and(|it| it.contains("extglob"));
            define(&restored.map(|(_, code)| code.as_str()).collect::<String>())
                + if has_extglob { "" } else { "builtin shopt -u extglob\n" }
        }
    };
    for (name, value) in HELD_BACK.iter().filter_map(|name| spec.env.get_key_value(*name)) {
        script += &format!("export {name}={}\n", quote(value));
    }
    script
}

/// For a bash that reports from an exit trap: the file that `BASH_ENV` must name, and the arguments. A command longer
/// than `max_argument_bytes` travels in the file.
pub fn call_with_trap(
    spec: &JobSpec,
    command: &str,
    max_argument_bytes: usize,
) -> (String, Vec<String>) {
    let mut prelude = EXIT_TRAP.to_owned() + &restoring_script(spec);
    if spec.env.contains_key("BASH_ENV") && !spec.env.contains_key("POSIXLY_CORRECT") {
        prelude += "if [[ -r $BASH_ENV ]]; then . \"$BASH_ENV\" && :; fi\n";
    }
    if matches!(spec.program, Program::Shell { definitions: Some(_), .. }) {
        prelude += "__runward_is_named=yes\n";
    }
    if command.len() <= max_argument_bytes {
        return (prelude, argv(command));
    }
    prelude += &format!("__runward_command={}\n", quote(command));
    (prelude, argv(r#"eval "$__runward_command""#))
}

pub fn argv(command: &str) -> Vec<String> {
    // Without --norc, a bash that sees SSH_CLIENT reads ~/.bashrc in place of BASH_ENV.
    ["bash", "--norc", "-c", "--", command].map(String::from).into()
}

pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
