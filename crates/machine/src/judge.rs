//! Puts a job before the policy, and works out what saying yes to it would open.

use std::path::Path;
use std::sync::Arc;

use runward_journal::{Permissions, hex_digest};
use runward_policy::{Context, Finding, Push, Subject, Verdict};
use runward_protocol::{
    Decision, EmbeddedCode, Language, Objection, Result, Ruling, RunProcess, RunScript, RunShell,
    SandboxLevel, WindowsShell, Work,
};
use runward_proxy::HostRule;
use serde_json::json;

use crate::circumstances::{Drift, circumstances, exports};
use crate::consent::Question;
use crate::directories::directory_inside;
use crate::offload::compute;
use crate::session::Session;
use crate::stages::{Judged, Requested, ShellState};
use crate::{environment, ssh};

/// Judges a job against the session's present state.
pub async fn judge(session: &Arc<Session>, requested: Requested) -> Result<Judged> {
    let work = &requested.request.work;
    let state = shell_state(session, work.shell_id()).await?;
    let Verdict { decision, findings } =
        compute(requested.size(), || verdict_without_stdin_text(session, &requested, &state));
    let (mut ruling, secrets) = (Ruling { decision, ..Ruling::default() }, session.secrets());
    let (mut permissions, mut remembered_as) = (Permissions::default(), Vec::new());
    let pushes_from_here = work.needs_native() && work.resource().is_none();
    // A yes for one machine says nothing of another.
    let place = work.resource().map_or_else(String::new, |name| format!("[on {name}] "));
    for Finding { command, decision, rule, reason, rememberable, writes_git_config, push } in
        findings
    {
        // Only the owner opens a host, by an answer or by a rule. A dry run needs neither, and so opens none.
        let has_owners_say = decision != Decision::Allow || rule.starts_with("config:");
        let hosts = match push.filter(|_| pushes_from_here && has_owners_say) {
            Some(push) => session.blocking(move |session| push_hosts(session, push)).await,
            None => Vec::new(),
        };
        if decision != Decision::Allow {
            let is_remembered = rememberable && !writes_git_config;
            remembered_as.push(is_remembered.then(|| format!("{place}{rule} {}", hosts.join(" "))));
            let command = secrets.mask(&command).into_owned();
            ruling.objections.push(Objection { command, decision, rule, reason });
        }
        permissions.git_config |= writes_git_config;
        for host in hosts.iter().filter_map(|host| host.parse().ok()) {
            if !permissions.hosts.contains(&host) {
                permissions.hosts.push(host);
            }
        }
    }
    let question = (ruling.decision == Decision::Ask).then(|| {
        let mut env = session.env(&state.session);
        environment::apply(&state.shell.env, &mut env);
        let mut circumstances = compute(requested.size(), || {
            circumstances(&requested, &state.shell, &env, &ruling.objections)
        });
        let hosts: Vec<_> = permissions.hosts.iter().map(HostRule::to_string).collect();
        let exports = exports(&state);
        let parts = [json!([requested.request.digest, hosts, circumstances]), json!(exports)];
        let digest = parts.map(|part| hex_digest(part.to_string())).join("+");
        if !exports.is_empty() {
            let names: Vec<_> = exports.into_keys().collect();
            circumstances.push(format!("exported: {}", names.join(" ")));
        }
        Question { digest, remembered_as, circumstances }
    });
    Ok(Judged { requested, state, ruling, permissions, question })
}

/// The version is read before the named shell, so a shell that changes in between makes the state look old.
async fn shell_state(session: &Session, shell_id: Option<&str>) -> Result<ShellState> {
    let (version, record) = {
        let state = session.state.lock();
        (state.version, Arc::clone(&state.record))
    };
    let shell = match shell_id {
        Some(shell_id) => session.context.journal.shell(&session.id, shell_id).await?,
        None => None,
    };
    Ok(ShellState { version, session: record, shell: shell.unwrap_or_default().into() })
}

/// Asks git where a push goes.
fn push_hosts(session: &Session, Push { directory, remote }: Push) -> Vec<String> {
    let inside = directory.and_then(|directory| {
        directory_inside(&session.workspace, &directory.to_string_lossy()).ok()
    });
    let directory = inside.as_deref().unwrap_or(&session.workspace);
    runward_sandbox::push_hosts(&session.context.confinement.host, directory, remote.as_deref())
}

/// Objections are stored, and stdin may hold a password. So a command that came from stdin is only named.
fn verdict_without_stdin_text(
    session: &Session,
    requested: &Requested,
    state: &ShellState,
) -> Verdict {
    let stdin = Some(requested.private.stdin.as_str()).filter(|text| !text.is_empty());
    let mut whole = verdict(session, requested, state, stdin);
    if stdin.is_some() && !whole.findings.is_empty() {
        let others = verdict(session, requested, state, None).findings;
        for Finding { command, .. } in &mut whole.findings {
            if others.iter().all(|other| other.command != *command) {
                *command =
                    format!("{} (from stdin)", command.split(' ').next().unwrap_or_default());
            }
        }
    }
    whole
}

fn verdict(
    session: &Session,
    requested: &Requested,
    state: &ShellState,
    stdin: Option<&str>,
) -> Verdict {
    let (policy, request) = (&session.context.config.policy, &requested.request);
    let (work, own_cwd) = (&request.work, request.cwd.as_deref());
    if request.starts_kernel {
        // The kernel's cell has been judged.
        return Verdict::default();
    }
    if let Work::RunShell(RunShell { command, resource: Some(name), .. }) = work
        && let Ok(resource) = ssh::resource(session, name)
    {
        let workspace = resource.workspace();
        let context = Context {
            workspace,
            cwd: Some(&workspace.join(own_cwd.unwrap_or(Path::new("")))),
            attached: true,
            private_tmp: false,
            guarded_repository: false,
            stdin,
        };
        return policy.judge(Subject::Shell(command), &context);
    }
    let (profile, is_native) = (session.profile(), work.needs_native());
    // To the embedded shell the workspace is `/`, and its `/tmp` is a directory of the project like any other.
    let workspace = if is_native { &session.workspace } else { Path::new("/") };
    let relative_cwd = own_cwd.map(|cwd| cwd.strip_prefix(&session.workspace).unwrap_or(cwd));
    let cwd = workspace.join(relative_cwd.or(state.shell.cwd.as_deref()).unwrap_or(Path::new("")));
    let is_full = profile.level == SandboxLevel::Full;
    let guards_config = is_full || profile.level == SandboxLevel::Seatbelt;
    let drift = Drift::of(requested, state);
    let context = Context {
        workspace,
        cwd: (!drift.directory).then_some(&cwd),
        attached: state.session.attached.is_some(),
        private_tmp: is_native && is_full && !drift.home,
        guarded_repository: is_native && guards_config && profile.repository.is_some(),
        stdin,
    };
    let judge = |subject| policy.judge(subject, &context);
    match work {
        Work::RunShell(shell)
            if session.context.shells.announced.is_some_and(WindowsShell::is_powershell) =>
        {
            judge(Subject::PowerShell(&shell.command))
        }
        Work::RunShell(shell) => judge(Subject::Shell(&shell.command)),
        Work::RunProcess(RunProcess { executable, args, .. }) => policy
            .judge(Subject::Argv(&[std::slice::from_ref(executable), args].concat()), &context),
        Work::RunScript(RunScript { language: Language::Powershell, script, .. }) => {
            judge(Subject::PowerShell(script))
        }
        Work::RunScript(RunScript { script, args, .. }) => {
            judge(Subject::Script { text: script, args })
        }
        Work::Git(git) => policy.judge(Subject::Argv(&git.argv()), &context),
        Work::Ipython(cell) => judge(Subject::Python(&cell.code)),
        Work::Exec(exec) => match exec.code() {
            Some(EmbeddedCode::Shell(text)) => {
                policy.judge(Subject::Script { text: &text, args: &exec.args }, &context)
            }
            Some(EmbeddedCode::Wasm { .. }) => judge(Subject::Code { language: "wasm" }),
            _ => judge(Subject::Code { language: "node" }),
        },
    }
}
