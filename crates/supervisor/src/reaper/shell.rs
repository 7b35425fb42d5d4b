//! Runs a command line in a fresh shell and learns what it changed there.
//!
//! bash gets the command as `bash -c` would. A prelude, which it reads through `BASH_ENV`, restores a named shell's
//! state and sets an exit trap that reports the new state on a descriptor of its own.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use runward_protocol::Env;
use runward_protocol::limits::MAX_EXEC_STRING_BYTES;
use rustix::fs::{MemfdFlags, memfd_create};

use super::exports;
use crate::{JobSpec, NamedShellState, ShellChanges};

// The scripts name these numbers too. They are far from the ones that people pick, such as 3, 9 and 200.
const PRELUDE_DESCRIPTOR: RawFd = 187;
const PRELUDE_PATH: &str = "/dev/fd/187";
const REPORT_DESCRIPTOR: RawFd = 188;

const PRELUDE: &str = include_str!("prelude/common.bash");
const NAMED_PRELUDE: &str = include_str!("prelude/named.bash");
const TRAP_PRELUDE: &str = include_str!("prelude/trap.bash");

const MAX_REPORT_BYTES: u64 = 16 << 20;

pub struct ShellCall {
    prelude: File,
    report: File,
    is_bash: bool,
}

impl ShellCall {
    /// Returns the shell's arguments too.
    pub fn new(
        path: &Path,
        command: &str,
        definitions: Option<&str>,
        env: &Env,
    ) -> io::Result<(Self, Vec<String>)> {
        let is_bash = path.ends_with("bash");
        let (prelude, argv) =
            if is_bash { bash_call(command, definitions, env) } else { sh_call(command) };
        let memory_file = |name| memfd_create(name, MemfdFlags::CLOEXEC).map(File::from);
        let mut call =
            Self { prelude: memory_file(c"prelude")?, report: memory_file(c"report")?, is_bash };
        call.prelude.write_all(prelude.as_bytes())?;
        Ok((call, argv))
    }

    pub fn descriptors(&self) -> [(BorrowedFd<'_>, RawFd); 2] {
        [(self.prelude.as_fd(), PRELUDE_DESCRIPTOR), (self.report.as_fd(), REPORT_DESCRIPTOR)]
    }

    /// Variables that the shell must start with, or without, for it to read the prelude. The prelude puts them right.
    pub fn overrides(&self) -> &'static [(&'static str, Option<&'static str>)] {
        if self.is_bash {
            &[("BASH_ENV", Some(PRELUDE_PATH)), ("POSIXLY_CORRECT", None)]
        } else {
            &[]
        }
    }

    /// `None` when the shell left no whole report, as after `exec`.
    pub fn changes(&self, spec: &JobSpec, transient: &[String]) -> Option<ShellChanges> {
        let length = self.report.metadata().ok()?.len();
        if length > MAX_REPORT_BYTES {
            let note = format!(
                "The shell's state is over {MAX_REPORT_BYTES} bytes, so none of it was kept."
            );
            return Some(ShellChanges { notes: vec![note], ..ShellChanges::default() });
        }
        let mut report = vec![0; usize::try_from(length).ok()?];
        self.report.read_exact_at(&mut report, 0).ok()?;
        let mut sections = report.strip_suffix(b"\0end")?.split(|byte| *byte == 0);
        let exported = exports::parse(sections.next()?);
        let mut changes = exports::compare(&spec.env, &exported, transient);
        let holds_secret =
            |name: &str| format!("`{}` was not kept: it holds a secret.", spec.secrets.mask(name));
        let is_secret = |name: &String, value: &mut Option<String>| {
            spec.secrets.appear_in(name) || value.iter().any(|value| spec.secrets.appear_in(value))
        };
        changes
            .notes
            .extend(changes.env.0.extract_if(.., is_secret).map(|(name, _)| holds_secret(&name)));
        changes.named = sections.next().and_then(|cwd| {
            let mut definitions = Vec::new();
            while let (Some(Ok(name)), Some(code)) =
                (sections.next().map(str::from_utf8), sections.next())
            {
                if exported.contains_key(name) || transient.iter().any(|skipped| skipped == name) {
                    continue;
                }
                match str::from_utf8(code) {
                    Ok(code) if spec.secrets.appear_in(exports::unquote_all(code.as_bytes())) => {
                        changes.notes.push(holds_secret(name))
                    }
                    Ok(code) if spec.secrets.appear_in(code) => {
                        changes.notes.push(holds_secret(name))
                    }
                    Ok(code) => definitions.push((name.to_owned(), code.to_owned())),
                    Err(_) => {
                        changes.notes.push(format!("`{name}` was not kept: it is not UTF-8."))
                    }
                }
            }
            Some(NamedShellState {
                cwd: spec.secrets.mask(str::from_utf8(cwd).ok()?).into_owned(),
                definitions,
            })
        });
        (changes != ShellChanges::default()).then_some(changes)
    }
}

fn bash_call(command: &str, definitions: Option<&str>, env: &Env) -> (String, Vec<String>) {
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
    let argument = if command.len() > MAX_EXEC_STRING_BYTES {
        prelude += &format!("__runward_command={}\n", quote(command));
        r#"eval "$__runward_command""#
    } else {
        command
    };
    // Without --norc, a bash that sees SSH_CLIENT reads ~/.bashrc in place of BASH_ENV.
    (prelude, ["bash", "--norc", "-c", "--", argument].map(String::from).into())
}

fn sh_call(command: &str) -> (String, Vec<String>) {
    let report = format!(r#"{{ export -p; printf "\\0end"; }} >/dev/fd/{REPORT_DESCRIPTOR}"#);
    let prelude = format!("trap '{{ {report}; }} 2>/dev/null' EXIT\neval {}\n", quote(command));
    (prelude, vec!["sh".into(), "-c".into(), format!(". {PRELUDE_PATH}")])
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
