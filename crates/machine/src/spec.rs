//! Turns an admitted job into an order for the supervisor.

use std::path::PathBuf;
use std::time::Duration;

use runward_changes::Restrictions;
use runward_protocol::{Env, RunProcess, RunShell, Work};
use runward_sandbox::Amendments;
use runward_supervisor::{JobAccess, JobSpec, Program, Stdin};

use crate::credentials::{add_git_helpers, is_revoked};
use crate::notebook::program as notebook;
use crate::session::Session;
use crate::stages::Admitted;
use crate::{environment, ssh};

pub fn job_spec(
    session: &Session,
    job_id: &str,
    job: &Admitted,
    restrictions: Restrictions,
) -> JobSpec {
    let (context, request, permissions) =
        (&session.context, &job.plan.request, &job.plan.permissions);
    let (program, cwd, env) = match &request.work {
        // Of the environment, only the call's own `env` goes to another host.
        Work::RunShell(RunShell { command, resource: Some(name), .. }) => {
            let resource = ssh::resource(session, name).expect("the job's resource was checked");
            let program = Program::Ssh(ssh::command(context, name, resource, command));
            (program, resource.directory(request.cwd.as_deref()), job.requested.private.env.clone())
        }
        _ => {
            let cwd = request.cwd.as_ref().or(job.state.shell.cwd.as_ref());
            let cwd: PathBuf = cwd.unwrap_or(&job.plan.workspace).clone();
            let env = env(session, job, &cwd.to_string_lossy());
            (program(session, job_id, job), cwd, env)
        }
    };
    let Restrictions { locked, hidden, version } = restrictions;
    JobSpec {
        job_id: job_id.to_owned(),
        program,
        cwd,
        env,
        secrets: (*session.secrets()).clone(),
        transient: request.env_names.clone(),
        sourced: match &request.work {
            Work::RunShell(RunShell { shell_id: None, resource: None, .. }) => {
                job.state.session.sourced.clone()
            }
            _ => Default::default(),
        },
        hosts: permissions.hosts.clone(),
        writes_git_config: permissions.git_config,
        access: JobAccess {
            amendments: Amendments { opened: session.opened_paths(), locked, hidden, version },
            paths: permissions.paths.clone(),
            unlocked: permissions.unlocked(),
            permitted: session.is_guarded().then(|| permissions.guarded.clone()),
        },
        stdin: request.stdin,
        timeout: Duration::from_secs_f64(request.timeout_secs),
        log_quota: context.config.max_job_log_bytes.get(),
    }
}

fn env(session: &Session, Admitted { requested, state, .. }: &Admitted, cwd: &str) -> Env {
    let (request, mut env) = (&requested.request, session.env(&state.session));
    environment::rebase_path(
        env.get_mut("PATH"),
        state.session.path.as_deref(),
        request.path.as_deref(),
    );
    let credentials = session.state.lock().credentials.clone();
    add_git_helpers(&credentials, &mut env);
    environment::apply(&state.shell.env, &mut env);
    let terminal = if request.stdin == Stdin::Terminal { "xterm-256color" } else { "dumb" };
    env.entry("TERM".into()).or_insert_with(|| terminal.into());
    env.insert("PWD".into(), cwd.into());
    environment::merge(
        &mut env,
        session
            .secrets()
            .variables()
            .iter()
            .filter(|(name, _)| !is_revoked(name, &credentials))
            .cloned(),
    );
    environment::merge(&mut env, requested.private.env.clone());
    env
}

fn program(session: &Session, job_id: &str, job: &Admitted) -> Program {
    let (shells, request) = (&session.context.shells, &job.plan.request);
    match request.work.clone() {
        Work::RunProcess(RunProcess { executable, args, .. }) => {
            Program::Process { executable, args }
        }
        Work::RunScript(script) => shells.script_program(script, job_id),
        Work::RunShell(RunShell { command, shell_id, .. }) => Program::Shell {
            path: shells.line.clone().expect("a job with no shell is never started"),
            command,
            definitions: shell_id.map(|_| {
                let all = job.state.shell.definitions.iter();
                let restored = all.filter(|(name, _)| !request.env_names.contains(name));
                restored.map(|(_, code)| code.as_str()).collect()
            }),
        },
        Work::Git(git) => {
            Program::Process { executable: "git".into(), args: git.argv().split_off(1) }
        }
        Work::Ipython(cell) => notebook::program(request, &cell, job_id, &session.profile()),
        Work::Exec(exec) => Program::Embedded {
            code: exec.code().expect("the request was checked"),
            args: exec.args,
        },
    }
}
