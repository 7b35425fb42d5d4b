//! The table of commands, and the way from a failure to an exit code.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    access, agent_shell, approvals, changes, console, doctor, endpoint, images, jobs, logs, mcp,
    policy, record, run, runner, serve, sessions, setup, shutdown, status, token,
};
use crate::connect::detach;
use crate::dirs::Dirs;
use crate::manual;
use crate::terminal::{self, notice};

/// The server through which AI agents run commands
#[derive(Parser)]
#[command(name = "runward", version = env!("RUNWARD_VERSION"))]
struct Cli {
    /// Where jobs, logs and tokens are kept [default: ~/.local/state/runward]
    #[arg(long, global = true, env = "RUNWARD_STATE_DIR", value_name = "DIR", display_order = 100)]
    state_dir: Option<PathBuf>,
    /// The configuration file [default: ~/.config/runward/config.toml]
    #[arg(long, global = true, env = "RUNWARD_CONFIG", value_name = "FILE", display_order = 100)]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Put an agent's own shell behind runward
    Setup(setup::Args),
    #[command(hide = true)]
    AgentShell(agent_shell::Args),
    #[command(hide = true)]
    Endpoint(endpoint::Args),
    /// Run a command in this directory's session
    Run(run::Args),
    /// Speak MCP on stdin and stdout, in the client's own session
    Mcp(mcp::Args),
    /// Serve HTTP and MCP in the foreground
    Serve(serve::Args),
    /// Join a server, and run its work on this machine
    Runner(runner::Args),
    /// Open the web console, signed in
    Console(console::Args),
    /// List jobs, newest first
    Jobs(jobs::ListArgs),
    /// Print a job's output
    Logs(logs::Args),
    /// End a job and every process that it started
    Stop(jobs::StopArgs),
    /// List the files that commands and edits changed in this workspace
    Changes(changes::ListArgs),
    /// Put back the files that a command or an edit changed
    Undo(changes::UndoArgs),
    /// List sessions
    Sessions(sessions::Args),
    /// List, pull and prune container images
    Images(images::Args),
    /// End a session and all of its processes
    End(access::EndArgs),
    /// Show whether a server runs, and its load
    Status(status::Args),
    /// Say yes to an action that waits, or list those that do
    Approve(approvals::ApproveArgs),
    /// Say no to an action that waits
    Deny(approvals::DenyArgs),
    /// List the policy's rules, or try a line against them
    Policy(policy::Args),
    /// Print the record of an action
    Debug(record::DebugArgs),
    /// Run an action again, and show how its result differs
    Replay(record::replay::Args),
    /// Lend a session the SSH agent, or a git credential
    Grant(access::GrantArgs),
    /// Open a host or a path to a session's commands
    Allow(access::AllowArgs),
    /// Open a session's port on this machine's loopback
    Publish(access::PublishArgs),
    /// List all that sessions and projects have been granted
    Grants(access::ListArgs),
    /// Take a grant back
    Revoke(access::RevokeArgs),
    /// Make, list and revoke tenants' and runners' tokens
    #[command(subcommand)]
    Token(token::Command),
    /// Try each capability, and say how to mend what fails
    Doctor(doctor::Args),
    /// Stop the server; jobs go on
    Shutdown(shutdown::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Manual,
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            print_usage_error(&error);
            // `run` must not exit with 2, which its caller would take for the command's own code.
            return if names_run() { run::OWN_FAILURE } else { 2 }.into();
        }
        Err(error) => error.exit(),
    };
    let failure = if matches!(cli.command, Command::Run(_) | Command::AgentShell(_)) {
        run::OWN_FAILURE
    } else {
        1
    };
    dispatch(cli).unwrap_or_else(|error| {
        notice(format_args!("{error:#}"));
        failure.into()
    })
}

/// It quotes arguments, which may have been pasted from an agent's reply.
fn print_usage_error(error: &clap::Error) {
    let mut text = error.to_string();
    let mut arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    if arguments.any(|argument| argument.contains('\n')) {
        text = text.trim_end().replace('\n', "\n  ");
    }
    text.lines().for_each(|line| terminal::stderr_line(&terminal::escaped(line)));
}

fn names_run() -> bool {
    let matches = Cli::command().ignore_errors(true).try_get_matches();
    matches.is_ok_and(|matches| matches.subcommand_name() == Some("run"))
}

fn dispatch(Cli { state_dir, config, command }: Cli) -> Result<ExitCode> {
    let state_is_named = state_dir.is_some();
    let dirs = || Dirs::resolve(state_dir, config);
    match command {
        Command::Serve(args) if args.detach == Some(detach::Stage::Launcher) => {
            detach::launch(&dirs()?)
        }
        Command::Serve(args) => serve::main(&dirs()?, args),
        Command::Runner(args) if state_is_named => runner::main(&dirs()?, args),
        Command::Runner(args) => runner::main(&dirs()?.of_runner(&args.name), args),
        Command::Setup(args) => setup::main(&dirs()?, args),
        Command::AgentShell(args) => block_on(agent_shell::main(dirs()?, args)),
        Command::Endpoint(args) => block_on(endpoint::main(dirs()?, args)),
        Command::Run(args) => block_on(run::main(dirs()?, args)),
        Command::Mcp(args) => block_on(mcp::main(dirs()?, args)),
        Command::Console(args) => block_on(console::main(dirs()?, args)),
        Command::Jobs(args) => block_on(jobs::list(dirs()?, args)),
        Command::Logs(args) => block_on(logs::main(dirs()?, args)),
        Command::Stop(args) => block_on(jobs::stop(dirs()?, args)),
        Command::Changes(args) => block_on(changes::list(dirs()?, args)),
        Command::Undo(args) => block_on(changes::undo(dirs()?, args)),
        Command::Sessions(args) => block_on(sessions::main(dirs()?, args)),
        Command::Images(args) => block_on(images::main(dirs()?, args)),
        Command::Status(args) => block_on(status::main(dirs()?, args)),
        Command::Approve(args) => block_on(approvals::approve(dirs()?, args)),
        Command::Deny(args) => block_on(approvals::deny(dirs()?, args)),
        Command::Policy(args) => block_on(policy::main(dirs()?, args)),
        Command::Debug(args) => block_on(record::debug(dirs()?, args)),
        Command::Replay(args) => block_on(record::replay::main(dirs()?, args)),
        Command::Grant(args) => block_on(access::grant(dirs()?, args)),
        Command::Allow(args) => block_on(access::allow(dirs()?, args)),
        Command::Publish(args) => block_on(access::publish(dirs()?, args)),
        Command::Grants(args) => block_on(access::list(dirs()?, args)),
        Command::Revoke(args) => block_on(access::revoke(dirs()?, args)),
        Command::End(args) => block_on(access::end(dirs()?, args)),
        Command::Token(command) => block_on(token::main(dirs()?, command)),
        Command::Doctor(args) => block_on(doctor::main(dirs()?, args)),
        Command::Shutdown(args) => block_on(shutdown::main(dirs()?, args)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "runward", &mut script);
            terminal::print(&String::from_utf8_lossy(&script))?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Manual => {
            terminal::print(&manual::page(Cli::command())?)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn block_on(command: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(command);
    // A thread may be stuck in a read of stdin or a write to a full pipe.
    runtime.shutdown_background();
    result
}
