//! The `runward` program: the command line, the server, the runner and the supervisor are all this one binary.
//!
//! `main` first lets the supervisor crate take over, if the process was started for that purpose, and hands it the
//! embedded runtime. This must happen before any thread is started or any file is opened.
//!
//! Otherwise `cli` parses the arguments, calls one module of `commands`, and turns a failure into an exit code. Most
//! commands are clients, which print what the server tells them. For those, `connect` finds the user's server, starts
//! a server where that is allowed, and carries a call over to the next server after a restart. `serve` and `runner`
//! run sessions themselves, and share `daemon`. `doctor` tries each capability without a server.
//!
//! `agents` gives each running agent its session. `dirs` locates the state and the configuration. `terminal` keeps
//! control characters out of messages for a person, and `platform` hides how streams, signals and detached processes
//! differ on Windows.

mod agents;
mod cli;
mod commands;
mod connect;
mod daemon;
mod dirs;
mod manual;
mod output;
mod platform;
mod refusal;
mod terminal;
mod workspace;

#[expect(unsafe_code)]
fn main() -> std::process::ExitCode {
    let embedded: runward_protocol::EmbeddedRuntime = |job, send| {
        // SAFETY: a supervisor calls its runtime in a new process with one thread. The cache is the session's, and a
        // host program that can write there already runs machine code in the same sandbox.
        unsafe { runward_shell::run(job, send) }
    };
    // SAFETY: nothing has started a thread or opened a file yet.
    unsafe { runward_supervisor::run_if_requested(embedded) };
    cli::main()
}
