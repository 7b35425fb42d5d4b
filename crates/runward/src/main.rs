//! The `runward` program: the command line, the server, the runner and the supervisor are all this one binary.
//!
//! `cli` parses the arguments and hands them to one module of `commands`. Most commands are clients: `connect` finds the
//! user's server, starts one if there is none, and carries a call over to the next server if that one goes away. They
//! print what they are told and decide nothing. `serve` and `runner` open the engine themselves.

mod cli;
mod commands;
mod connect;
mod dirs;
mod log_text;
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
