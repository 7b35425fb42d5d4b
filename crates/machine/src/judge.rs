//! Puts a job before the policy, and works out what saying yes to it would open.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use runward_journal::{NamedShell, Permissions, add_new, hex_digest};
use runward_policy::{Checkout, Context, Finding, Push, Subject, Verdict};
use runward_protocol::{
    Decision, EmbeddedCode, Language, Objection, Result, Ruling, RunProcess, RunScript, RunShell,
    SandboxLevel, WindowsShell, Work,
};
use runward_proxy::HostRule;
use runward_sandbox::{Access, Grant, PushTargets, Reach, changed_by_checkout};
use serde_json::json;

use crate::circumstances::{Drift, circumstances, exports};
use crate::consent::Question;
use crate::directories::directory_inside;
use crate::grants::{grantable, is_offered};
use crate::offload::compute;
use crate::session::Session;
use crate::stages::{Judged, Requested, ShellState};
use crate::{environment, guard, ssh};

/// Judges a job against the session's present state.
pub async fn judge(session: &Arc<Session>, requested: Requested) -> Result<Judged> {
    let work = &requested.request.work;
    let state = shell_state(session, work).await?;
    let Verdict { findings, unlocks, checkouts, .. } =
        compute(requested.size(), || verdict_without_stdin_text(session, &requested, &state));
    let (mut ruling, secrets) = (Ruling::default(), session.secrets());
    let (mut permissions, mut remembered_as) =
        (Permissions { unlocks, ..Permissions::default() }, Vec::new());
    let pushes_from_here = work.needs_native() && work.resource().is_none();
    // A yes for one machine says nothing of another.
    let place = work.resource().map_or_else(String::new, |name| format!("[on {name}] "));
    for Finding { command, decision, rule, reason, rememberable, writes_git_config, push } in
        findings
    {
        // Only the owner opens a host, by an answer or by a rule. A dry run needs neither, and so opens none.
        let is_configured = rule.starts_with("config:");
        let targets = match push
            .filter(|_| pushes_from_here && (decision != Decision::Allow || is_configured))
        {
            Some(push) => session.blocking(move |session| push_targets(session, push)).await,
            None => PushTargets::default(),
        };
        if targets.is_local && !is_configured && is_sealed(session, work) {
            continue;
        }
        // A rule speaks of commands, and the agent chooses where a remote leads. So only an answer opens a path.
        let paths = targets.paths.iter().filter(|_| decision == Decision::Ask);
        let paths: Vec<_> =
            paths.map(|path| Grant { path: path.clone(), access: Access::Write }).collect();
        if decision != Decision::Allow {
            let is_remembered = rememberable && !writes_git_config;
            let places = targets
                .hosts
                .iter()
                .cloned()
                .chain(paths.iter().map(|it| it.path.display().to_string()));
            remembered_as.push(
                is_remembered
                    .then(|| format!("{place}{rule} {}", places.collect::<Vec<_>>().join(" "))),
            );
            let command = secrets.mask(&command).into_owned();
            ruling.objections.push(Objection { command, decision, rule, reason });
        }
        let hosts = targets.hosts.iter().filter_map(|host| host.parse().ok()).collect();
        permissions.add(&Permissions {
            hosts,
            paths,
            git_config: writes_git_config,
            ..Permissions::default()
        });
    }
    for checkout in checkouts {
        let command = secrets.mask(&checkout.command).into_owned();
        let guarded = session.blocking(move |session| guarded_in(session, &checkout)).await;
        if !guarded.is_empty() {
            let reason = format!("changes {}, and {}", guard::listed(&guarded), guard::WHY_GUARDED);
            ruling.objections.push(guard::objection(command, reason));
            remembered_as.push(None);
            add_new(&mut permissions.guarded, &guarded);
        }
    }
    ruling.decision = ruling.objections.iter().map(|it| it.decision).max().unwrap_or_default();
    let question = (ruling.decision == Decision::Ask).then(|| {
        let mut env = session.env(&state.session);
        environment::apply(&state.shell.env, &mut env);
        let mut circumstances = compute(requested.size(), || {
            circumstances(&requested, &state.shell, &env, &ruling.objections)
        });
        let paths = permissions.paths.iter().map(|it| &it.path).chain(&permissions.guarded);
        let hosts = permissions.hosts.iter().map(HostRule::to_string);
        let hosts: Vec<_> = hosts.chain(paths.map(|path| path.display().to_string())).collect();
        let exports = exports(&state);
        let parts = [json!([requested.request.digest, hosts, circumstances]), json!(exports)];
        let digest = parts.map(|part| hex_digest(part.to_string())).join("+");
        let request = &requested.request;
        let portable_digest =
            (request.env_names.is_empty() && !request.has_stdin_text).then(|| {
                let cwd = request.cwd.as_ref().filter(|cwd| **cwd != session.workspace);
                hex_digest(json!([request.work, cwd, hosts, circumstances, exports]).to_string())
            });
        if !exports.is_empty() {
            let names: Vec<_> = exports.into_keys().collect();
            circumstances.push(format!("exported: {}", names.join(" ")));
        }
        Question { digest, portable_digest, remembered_as, circumstances }
    });
    Ok(Judged { requested, state, ruling, permissions, question })
}

/// The version is read before the named shell, so a shell that changes in between makes the state look old.
async fn shell_state(session: &Session, work: &Work) -> Result<ShellState> {
    let (version, record) = {
        let state = session.state.lock();
        (state.version, Arc::clone(&state.record))
    };
    let shell = match (work.shell_id(), work) {
        (Some(shell_id), _) => session.context.journal.shell(&session.id, shell_id).await?,
        (None, Work::RunShell(_)) => {
            let definitions = record.sourced.clone().into_iter().collect();
            Some(NamedShell { definitions, ..NamedShell::default() })
        }
        (None, _) => None,
    };
    Ok(ShellState { version, session: record, shell: shell.unwrap_or_default().into() })
}

/// Asks git where a push goes. Of the paths, it keeps those that are closed and can be opened.
fn push_targets(session: &Session, Push { directory, remote }: Push) -> PushTargets {
    if session.profile().is_relocated() {
        // Git here cannot see that repository. The push is asked about again when it reaches for its host.
        return PushTargets::default();
    }
    let inside = directory.and_then(|directory| {
        directory_inside(&session.workspace, &directory.to_string_lossy()).ok()
    });
    let (directory, profile) = (inside.as_deref().unwrap_or(&session.workspace), session.profile());
    let mut targets = runward_sandbox::push_targets(
        &session.context.confinement.host,
        directory,
        remote.as_deref(),
    );
    targets.paths.retain(|path| {
        let is_closed =
            profile.is_confined() && profile.reach(&session.opened_paths(), path) != Reach::Write;
        is_closed && is_offered(&profile, path) && grantable(session, path, Access::Write).is_ok()
    });
    targets
}

/// The guarded files that a checkout would change. Asking first lets it be made whole, or not at all.
fn guarded_in(
    session: &Session,
    Checkout { directory, revision, base, .. }: &Checkout,
) -> Vec<PathBuf> {
    let Ok(inside) = directory_inside(&session.workspace, &directory.to_string_lossy()) else {
        return Vec::new();
    };
    let top = inside.ancestors().find(|it| it.join(".git").exists() || *it == session.workspace);
    if top != Some(&session.workspace) {
        return Vec::new();
    }
    let host = &session.context.confinement.host;
    changed_by_checkout(host, &session.workspace, revision, *base, |paths| {
        session.guarded_among(paths)
    })
}

fn is_sealed(session: &Session, work: &Work) -> bool {
    let profile = session.profile();
    !profile.is_attached()
        && (!work.needs_native() || profile.is_confined() && !can_write_outside(session, |_| true))
}

/// Whether commands can write any of the owner's paths that `is_meant` picks, apart from the workspace.
fn can_write_outside(session: &Session, is_meant: impl Fn(&Path) -> bool) -> bool {
    let (profile, opened) = (session.profile(), session.opened_paths());
    let mut grants = profile.view.grants.iter().chain(&opened);
    grants.any(|it| {
        it.access == Access::Write
            && Some(&*it.path) != profile.outside_git_dir()
            && is_meant(&it.path)
    })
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
            sealed: false,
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
    let has_private_tmp = matches!(profile.level, SandboxLevel::Full | SandboxLevel::Landlock);
    let drift = Drift::of(requested, state);
    let context = Context {
        workspace,
        cwd: (!drift.directory).then_some(&cwd),
        attached: state.session.attached.is_some(),
        sealed: is_sealed(session, work),
        private_tmp: is_native
            && has_private_tmp
            && !drift.home
            && !can_write_outside(session, |path| {
                profile.private_path(path).is_some() || path.starts_with("/tmp")
            }),
        guarded_repository: is_native && session.is_guarded(),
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
