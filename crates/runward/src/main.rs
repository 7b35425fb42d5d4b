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

fn main() -> std::process::ExitCode {
    runward_supervisor::run_if_requested(runward_shell::run);
    cli::main()
}
