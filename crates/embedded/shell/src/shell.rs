//! One shell's state, and the ways in which it speaks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use runward_protocol::{Env, EnvChanges};
use runward_workspace::{Root, guest_bytes, guest_join, guest_path};

use crate::directory::CwdState;
use crate::flow::{Flow, Outcome};
use crate::notes::Notes;
use crate::options::Options;
use crate::platform::{self, Pid};
use crate::processes::Processes;
use crate::run::exit::WayOut;
use crate::stream::Stream;
use crate::syntax::Command;
use crate::traps::Traps;
use crate::variables::Variables;
use crate::{Bytes, reason};

pub type Descriptors = BTreeMap<i32, Stream>;
/// It gets its own name first.
pub type Builtin = fn(&mut Shell, &[Bytes]) -> Outcome;

const NEVER_REPORTED: [&str; 5] = ["HOME", "PWD", "OLDPWD", "SHLVL", "_"];

#[derive(Clone)]
pub struct Shell {
    pub root: Root,
    /// Without links, so that changing one does not move the shell.
    pub cwd: PathBuf,
    pub cwd_state: CwdState,
    /// As it was reached, links and all.
    pub logical_cwd: PathBuf,
    pub wasm_cache: crate::wasm::Cache,
    pub memory_bytes: u64,
    pub notes: Notes,
    pub descriptors: Descriptors,
    /// What the redirections in force have replaced, kept here so that a child can close it.
    pub saved_descriptors: Vec<Descriptors>,
    pub processes: Processes,
    pub variables: Variables,
    pub umask: u32,
    pub script: Script,
    /// Of everything that recurses: lists, functions, arithmetic and tests.
    pub depth: usize,
}

/// What the first shell starts with.
pub struct Job {
    pub root: Root,
    pub cwd: PathBuf,
    pub wasm_cache: crate::wasm::Cache,
    pub args: Vec<String>,
    pub env: Env,
    pub streams: [Stream; 3],
    pub memory_bytes: u64,
}

/// What a new `bash` does not inherit.
#[derive(Clone, Default)]
pub struct Script {
    pub name: Bytes,
    pub arguments: Vec<Bytes>,
    /// By `set`, since the running `source` began.
    pub arguments_were_set: bool,
    pub origin: Origin,
    pub functions: BTreeMap<Bytes, Function>,
    /// They can be listed, and as in any script are never expanded.
    pub aliases: BTreeMap<Bytes, Bytes>,
    pub exported_functions: BTreeSet<Bytes>,
    pub options: Options,
    pub traps: Traps,
    pub status: i32,
    /// Of the last command substitution.
    pub substitution_status: Option<i32>,
    pub line: usize,
    pub loops: usize,
    /// How many enclosing commands test the status, which suspends `set -e`.
    pub tested: usize,
    /// The call stack, outermost first.
    pub frames: Vec<Frame>,
    pub is_subshell: bool,
    /// The number of frames and the line at which the innermost `$(…)` stands.
    pub substituted_at: Option<(usize, usize)>,
    /// Where each program was found, as bash remembers it, with the `PATH` of that time.
    pub hashed: BTreeMap<Bytes, (Bytes, Bytes)>,
    pub way_out: WayOut,
    /// `None` in a pipeline or a job, where bash's count depends on how it starts each command.
    pub subshell_level: Option<usize>,
    pub directories: Vec<PathBuf>,
    /// Where `getopts` stopped inside a word such as `-abc`: its position, the word, and an offset.
    pub option_cursor: Option<(usize, Bytes, usize)>,
    /// What `SECONDS` was set to, and when.
    pub seconds: Option<(i64, Instant)>,
    pub pid: Pid,
}

/// Where a shell reads its commands.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Origin {
    #[default]
    Argument,
    File,
    Stdin,
}

impl Origin {
    /// In `$-`.
    pub fn letter(self) -> Option<u8> {
        match self {
            Self::Argument => Some(b'c'),
            Self::File => None,
            Self::Stdin => Some(b's'),
        }
    }
}

#[derive(Clone)]
pub struct Function {
    pub body: Arc<Command>,
    /// The file that defined it.
    pub source: Bytes,
}

#[derive(Clone)]
pub struct Frame {
    pub kind: FrameKind,
    pub name: Bytes,
    pub source: Bytes,
    /// Where it was called.
    pub line: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FrameKind {
    Main,
    Sourced,
    Function,
}

impl Script {
    pub fn new(name: Bytes, arguments: Vec<Bytes>) -> Self {
        let (seconds, pid) = (Some((0, Instant::now())), platform::own_pid());
        Self { name, arguments, seconds, pid, subshell_level: Some(0), ..Self::default() }
    }

    /// `None` on the other lines of a `$(…)`, which bash numbers after it has reformatted them.
    pub fn certain_line(&self) -> Option<usize> {
        let is_other = |(frames, line)| frames == self.frames.len() && line != self.line;
        (!self.substituted_at.is_some_and(is_other)).then_some(self.line)
    }
}

impl Shell {
    pub fn new(job: Job, notes: Notes) -> Self {
        let processes = Processes::new(&job.streams[1..]);
        let cwd = job.root.canonicalize(&job.cwd).unwrap_or_else(|_| job.cwd.clone());
        let mut shell = Self {
            cwd: PathBuf::new(),
            cwd_state: CwdState::Fixed,
            logical_cwd: job.cwd,
            root: job.root,
            wasm_cache: job.wasm_cache,
            memory_bytes: job.memory_bytes,
            notes,
            descriptors: (0..).zip(job.streams).collect(),
            saved_descriptors: Vec::new(),
            processes,
            variables: Variables::new(
                job.env.into_iter().map(|(name, value)| (name, value.into())),
            ),
            umask: platform::umask(),
            script: Script::new(b"bash".into(), job.args.into_iter().map(Into::into).collect()),
            depth: 0,
        };
        shell.set_cwd(cwd);
        shell
    }

    pub fn option(&self, name: &str) -> bool {
        self.script.options.is_on(name)
    }

    pub fn path(&self, name: &[u8]) -> PathBuf {
        if name.is_empty() { PathBuf::new() } else { guest_join(&self.cwd, guest_path(name)) }
    }

    pub fn directory_stack(&self) -> impl Iterator<Item = Bytes> {
        std::iter::once(&self.logical_cwd)
            .chain(self.script.directories.iter().rev())
            .map(|path| guest_bytes(path).into())
    }

    pub fn stream(&self, descriptor: i32) -> Stream {
        self.descriptors.get(&descriptor).cloned().unwrap_or(Stream::Closed)
    }

    pub fn print(&self, bytes: impl AsRef<[u8]>) -> Outcome {
        match self.stream(1).write_all(bytes.as_ref()) {
            Ok(()) => Ok(0),
            Err(error) => self.fail(1, format_args!("write error: {}", reason(&error))),
        }
    }

    pub fn print_line(&self, bytes: impl AsRef<[u8]>) -> Outcome {
        self.print([bytes.as_ref(), b"\n"].concat())
    }

    pub fn print_error(&self, line: impl Display) {
        self.stream(2).write_all(format!("{line}\n").as_bytes()).ok();
    }

    pub fn complain(&self, message: impl Display) {
        let Script { name, line, .. } = &self.script;
        self.print_error(format_args!("{}: line {line}: {message}", crate::lossy(name)));
    }

    pub fn fail(&self, status: i32, message: impl Display) -> Outcome {
        self.complain(message);
        Ok(status)
    }

    /// Whether `set -e` is on, and not suspended.
    pub fn exits_on_error(&self) -> bool {
        self.option("errexit") && self.script.tested == 0
    }

    /// An error that bash goes on after, unless `set -e` is on. Where the status is tested, it does either.
    pub fn report(&self, message: impl Display) -> Outcome<()> {
        self.complain(&message);
        match (self.option("errexit"), self.script.tested) {
            (false, _) => Ok(()),
            // Bash leaves with 1 after some errors, and after others with the failing status before.
            (true, 0) if self.script.status <= 1 => Err(Flow::Exit(1)),
            (true, _) => {
                Err(self
                    .refuse(format_args!("`{message}` in or after a condition, under `set -e`")))
            }
        }
    }

    /// An error that drops the rest of the line.
    pub fn abandon(&self, message: impl Display) -> Flow {
        self.report(message).err().unwrap_or(Flow::Abandon)
    }

    /// As `abandon`, for an error that `set -e` passes over, such as one in arithmetic.
    pub fn abandon_leniently(&self, message: impl Display) -> Flow {
        self.complain(message);
        Flow::Abandon
    }

    /// For an error in a subscript or in an integer's value.
    pub fn escalate(&self, flow: Flow) -> Flow {
        match flow {
            Flow::Abandon => Flow::AbandonAll,
            Flow::Exit(_) | Flow::Fatal(_) => self
                .refuse("an unset variable in a subscript or an integer's value, under `set -u`"),
            _ => flow,
        }
    }

    pub fn refuse(&self, what: impl Display) -> Flow {
        self.complain(format_args!("not supported: {what}"));
        self.notes
            .add(&format!("The embedded shell does not support {what}, so it stopped there."));
        self.processes.announce_refusal()
    }

    pub fn refuse_if(&self, applies: bool, what: impl Display) -> Outcome<()> {
        if applies { Err(self.refuse(what)) } else { Ok(()) }
    }

    pub fn run_out_of_memory(&self) -> Flow {
        self.notes.out_of_memory(self.memory_bytes);
        self.processes.announce_refusal()
    }

    /// Whether text is counted in characters rather than bytes.
    pub fn is_unicode(&self) -> bool {
        let settings = ["LC_ALL", "LC_CTYPE", "LANG"].map(|name| self.variables.text(name));
        let locale = settings.into_iter().flatten().find(|value| !value.is_empty());
        locale.is_some_and(|locale| {
            crate::lossy(locale).to_ascii_lowercase().replace('-', "").contains("utf8")
        })
    }

    /// For a command with these arguments. A value that is not UTF-8 is left out, and refused if they name it.
    pub fn environment(&self, arguments: &[Bytes]) -> Outcome<Env> {
        let mut env = Env::new();
        for (name, value) in self.variables.exported() {
            match String::from_utf8(value) {
                Ok(value) => drop(env.insert(name, value)),
                Err(_) => self.refuse_if(
                    arguments.iter().any(|argument| crate::lossy(argument).contains(&name)),
                    format_args!("passing `{name}`, which is not UTF-8, to this command"),
                )?,
            }
        }
        Ok(env)
    }

    pub fn exported_changes(&self, given: &Env) -> EnvChanges {
        let now = self.variables.exported();
        let removed = given.keys().filter(|name| !now.contains_key(*name));
        let mut changes: BTreeMap<_, _> = removed.map(|name| (name.clone(), None)).collect();
        for (name, value) in now {
            match String::from_utf8(value) {
                Ok(value) if given.get(&name) == Some(&value) => {}
                Ok(value) => drop(changes.insert(name, Some(value))),
                Err(_) => self
                    .notes
                    .add(&format!("{name} is not UTF-8, so the session does not keep it.")),
            }
        }
        changes.retain(|name, _| !NEVER_REPORTED.contains(&name.as_str()));
        EnvChanges(changes)
    }
}
