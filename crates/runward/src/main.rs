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
    // SAFETY: a supervisor calls its runtime in a new process with one thread. The cache is the session's, and a host
    // program that can write there already runs machine code in the same sandbox.
    runward_supervisor::run_if_requested(|job, send| unsafe { runward_shell::run(job, send) });
    cli::main()
}
