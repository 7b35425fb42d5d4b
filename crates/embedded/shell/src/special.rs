//! The variables to which bash's manual gives a meaning.
//!
//! Each is in one of the tables here, or is read where it matters: `CDPATH`, `HOME`, `IFS`, `LANG`, `LC_*`,
//! `OLDPWD`, `OPTERR`, `PATH`, `PS4` and `TIMEFORMAT`. The rest, such as `PS1` and `HISTFILE`, affect only a terminal.

use std::borrow::Cow;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use runward_workspace::guest_bytes;

use crate::flow::Outcome;
use crate::options::{SET, SHOPT};
use crate::shell::{Frame, FrameKind, Shell};
use crate::variables::Variable;
use crate::{Bytes, digits, number, platform};

type Compute = fn(&Shell) -> Option<Variable>;

/// Worked out at each use. Changing one is refused, except for setting `SECONDS`.
const COMPUTED: [(&str, Compute); 14] = [
    ("BASHOPTS", |shell| Some(Variable::scalar(shell.script.options.joined(&SHOPT), "r"))),
    ("BASHPID", |_| scalar(platform::own_pid(), "i")),
    ("BASH_LINENO", |shell| stack(shell, |frame| digits(frame.line))),
    ("BASH_SOURCE", |shell| stack(shell, |frame| frame.source.clone())),
    ("BASH_SUBSHELL", |shell| scalar(shell.script.subshell_level?, "")),
    ("DIRSTACK", |shell| Some(Variable::array(shell.directory_stack()))),
    ("EPOCHREALTIME", |_| scalar(format!("{:.6}", now().as_secs_f64()), "")),
    ("EPOCHSECONDS", |_| scalar(now().as_secs(), "")),
    ("FUNCNAME", |shell| {
        match shell.script.frames.iter().any(|frame| frame.kind == FrameKind::Function) {
            true => stack(shell, |frame| frame.name.clone()),
            false => Some(Variable { attributes: "a".into(), ..Variable::default() }),
        }
    }),
    ("LINENO", |shell| scalar(shell.script.certain_line()?, "")),
    ("RANDOM", |_| scalar(getrandom::u32().ok()? % 32768, "i")),
    ("SECONDS", |shell| {
        let (base, since) = shell.script.seconds?;
        scalar(base.saturating_add_unsigned(since.elapsed().as_secs()), "i")
    }),
    ("SHELLOPTS", |shell| Some(Variable::scalar(shell.script.options.joined(&SET), "r"))),
    ("SRANDOM", |_| scalar(getrandom::u32().ok()?, "i")),
];

/// Bash keeps these up to date, and we do not. Any use is refused.
const MISSING: [&str; 11] = [
    "BASH_ALIASES",
    "BASH_ARGC",
    "BASH_ARGV",
    "BASH_ARGV0",
    "BASH_CMDS",
    "BASH_COMMAND",
    "BASH_EXECUTION_STRING",
    "BASH_LOADABLES_PATH",
    "COMP_WORDBREAKS",
    "GROUPS",
    "HISTCMD",
];

/// These change how bash works. Setting or inheriting one is refused.
const SWITCHES: [&str; 8] = [
    "BASH_COMPAT",
    "BASH_ENV",
    "BASH_XTRACEFD",
    "EXECIGNORE",
    "FUNCNEST",
    "GLOBIGNORE",
    "POSIXLY_CORRECT",
    "TMOUT",
];

fn scalar(value: impl ToString, attributes: &str) -> Option<Variable> {
    Some(Variable::scalar(digits(value), attributes))
}

fn stack(shell: &Shell, pick: fn(&Frame) -> Bytes) -> Option<Variable> {
    Some(Variable::array(shell.script.frames.iter().rev().map(pick)))
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Spares most names the search of the tables.
fn may_be_special(name: &str) -> bool {
    name.len() > 4 && name.as_bytes()[0].is_ascii_uppercase()
}

/// Those that exist without being stored.
pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    COMPUTED.iter().map(|(name, _)| *name).chain(MISSING)
}

impl Shell {
    /// Sets what a new bash sets.
    pub fn start_variables(&mut self) -> Outcome<()> {
        let inherited = |name: &&str| self.variables.own(name).is_some();
        if let Some(name) = SWITCHES.into_iter().chain(["BASHOPTS", "SHELLOPTS"]).find(inherited) {
            return Err(self.refuse(format_args!("`{name}` in the environment")));
        }
        let (host, user) = (platform::host(), platform::user());
        let machine = format!("{}-pc-linux-gnu", host.machine);
        let level = self.variables.text("SHLVL").and_then(number::<i32>).unwrap_or(0);
        let version = ["5", "2", "0", "1", "release", &machine].map(Into::into);
        let given_or_default = [
            ("EUID", user.map(|(user, _)| user.to_string()), "ir"),
            ("HOSTNAME", host.name, ""),
            ("HOSTTYPE", Some(host.machine.clone()), ""),
            ("MACHTYPE", Some(machine.clone()), ""),
            ("OSTYPE", Some("linux-gnu".into()), ""),
            ("PATH", Some("/usr/local/bin:/usr/bin:/bin".into()), ""),
            ("PS4", Some("+ ".into()), ""),
            ("SHELL", Some("/bin/bash".into()), ""),
            ("TERM", Some("dumb".into()), ""),
            ("UID", user.map(|(user, _)| user.to_string()), "ir"),
        ];
        let always = [
            ("BASH", Variable::scalar(b"/usr/bin/bash".into(), "")),
            ("BASH_VERSINFO", Variable { attributes: "ar".into(), ..Variable::array(version) }),
            ("BASH_VERSION", Variable::scalar(b"5.2.0(1)-release".into(), "")),
            ("IFS", Variable::scalar(b" \t\n".into(), "")),
            ("OPTERR", Variable::scalar(digits(1), "")),
            ("OPTIND", Variable::scalar(digits(1), "i")),
            ("PPID", Variable::scalar(digits(platform::parent_pid()), "ir")),
            ("PWD", Variable::scalar(guest_bytes(&self.logical_cwd).into(), "x")),
            ("SHLVL", Variable::scalar(digits(level.saturating_add(1).max(0)), "x")),
            ("_", Variable::scalar(b"/usr/bin/bash".into(), "")),
        ];
        let globals = &mut self.variables.scopes[0].variables;
        globals.retain(|name, _| !matches!(name.as_str(), "PS1" | "PS2"));
        globals.extend(always.map(|(name, variable)| (name.into(), variable)));
        for (name, value, attributes) in given_or_default {
            if let Some(value) = value {
                globals.entry(name.into()).or_insert(Variable::scalar(value.into(), attributes));
            }
        }
        globals.entry("OLDPWD".into()).or_default().mark('x', true);
        Ok(())
    }

    /// `$1`, `$?` and the others whose names are no identifiers.
    fn parameter(&self, name: &str) -> Option<Bytes> {
        let script = &self.script;
        Some(match name {
            "?" => digits(script.status),
            "#" => digits(script.arguments.len()),
            "$" => digits(script.pid),
            "!" => digits(self.processes.last_job?),
            "-" => script.options.letters().chain(script.origin.letter()).collect(),
            _ => match name.parse::<usize>().ok()? {
                0 => script.name.clone(),
                position => script.arguments.get(position - 1)?.clone(),
            },
        })
    }

    /// Any variable or parameter, without following a reference.
    pub fn look_up_own(&self, name: &str) -> Outcome<Option<Cow<'_, Variable>>> {
        if !name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
            return Ok(self.parameter(name).map(|text| Cow::Owned(Variable::scalar(text, ""))));
        }
        if !may_be_special(name) || !names().any(|special| special == name) {
            return Ok(self.variables.own(name).map(Cow::Borrowed));
        }
        let computed = COMPUTED
            .iter()
            .find(|(known, _)| *known == name)
            .and_then(|(_, compute)| compute(self));
        computed
            .map(|found| Some(Cow::Owned(found)))
            .ok_or_else(|| self.refuse(format_args!("`${name}` here")))
    }

    pub fn look_up(&self, name: &str) -> Outcome<Option<Cow<'_, Variable>>> {
        self.look_up_own(self.variables.resolve(name))
    }

    /// Refuses a change that would mean something to bash.
    pub fn check_change(&self, name: &str, is_removal: bool) -> Outcome<()> {
        let switches = match is_removal {
            false => &SWITCHES[..],
            // Its removal turns that option off.
            true if self.option("dotglob") => &["GLOBIGNORE"],
            true => &[],
        };
        self.refuse_if(
            may_be_special(name)
                && names().chain(switches.iter().copied()).any(|special| special == name),
            format_args!("changing `{name}`"),
        )
    }
}
