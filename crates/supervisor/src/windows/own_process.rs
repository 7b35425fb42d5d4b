//! Starts this same program again. Its first argument says which part it plays.

use std::fs::File;
use std::io;

use windows_sys::Win32::System::Threading::{DETACHED_PROCESS, PROCESS_CREATION_FLAGS};

use super::command_line::Environment;
use super::spawn::{Command, spawn};

pub const SUPERVISE: &str = "__supervise";
pub const INTERRUPT: &str = "__interrupt";
/// The path of a file follows. It holds the job, and the worker replaces that with its report.
pub const WORK: &str = "__work";

/// A Ctrl-C reaches every program on a console, the sender too, so the sender is not the supervisor.
pub fn interrupt(pid: u32) -> io::Result<()> {
    start_self(&[INTERRUPT.into(), pid.to_string()], &File::open("NUL")?, 0)
}

/// All that our own processes need.
pub fn own_environment() -> Environment {
    let mut env = Environment::default();
    for name in ["SystemRoot", "TEMP", "TMP"] {
        std::env::var(name).iter().for_each(|value| env.set(name, value));
    }
    env
}

pub fn start_self(args: &[String], stdin: &File, flags: PROCESS_CREATION_FLAGS) -> io::Result<()> {
    let env = own_environment();
    let null = || File::options().write(true).open("NUL");
    let command = Command {
        path: &std::env::current_exe()?,
        args,
        env: &env,
        // A directory cannot be removed while it is some process's current one.
        cwd: env.get("SystemRoot").unwrap_or(r"\").as_ref(),
        stdio: [stdin, &null()?, &null()?],
        job: None,
        flags: flags | DETACHED_PROCESS,
    };
    spawn(&command).map(drop)
}
