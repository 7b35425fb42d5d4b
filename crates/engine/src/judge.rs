//! Puts a job before the policy, and works out what saying yes to it would open.

use std::collections::BTreeSet;
use std::path::Path;

use runward_policy::{Context, Finding, Subject, Verdict};
use runward_protocol::{
    Decision, EmbeddedCode, Language, Objection, Ruling, RunProcess, RunScript, RunShell,
    SandboxLevel, WindowsShell, Work,
};
use runward_proxy::HostRule;
use serde::{Deserialize, Serialize};

use crate::plan::{Plan, PrivateInput};
use crate::session::Session;
use crate::workspace::directory_inside;
use crate::{Core, environment, lock};

/// What one job may do that the sandbox otherwise forbids. Stored with its plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Openings {
    pub hosts: Vec<HostRule>,
    pub git_config: bool,
}

#[derive(Default)]
pub struct Judgement {
    pub ruling: Ruling,
    pub openings: Openings,
    /// For each objection, the name under which an approval for the session covers later ones like it.
    pub remembered_as: Vec<Option<String>>,
    /// What decides the meaning of the commands objected to, besides their text. An approval shows it and is bound to it.
    pub circumstances: Vec<String>,
}

impl Core {
    /// It can take long: a script may be large, and a push makes it ask git for the remote's address.
    pub(crate) fn judge(
        &self,
        session: &Session,
        plan: &Plan,
        private: &PrivateInput,
    ) -> Judgement {
        let stdin = Some(private.stdin.as_str()).filter(|text| !text.is_empty());
        let Verdict { decision, mut findings } = self.verdict(session, plan, stdin);
        if stdin.is_some() && !findings.is_empty() {
            // Objections are stored, and stdin may hold a password.
            let without = self.verdict(session, plan, None).findings;
            for finding in findings
                .iter_mut()
                .filter(|finding| without.iter().all(|other| other.command != finding.command))
            {
                finding.command = format!(
                    "{} (from stdin)",
                    finding.command.split(' ').next().unwrap_or_default()
                );
            }
        }
        let mut judgement =
            Judgement { ruling: Ruling { decision, ..Ruling::default() }, ..Judgement::default() };
        let secrets = session.secrets();
        let resource = plan.work.resource();
        let pushes_from_here = plan.work.needs_native() && resource.is_none();
        // A yes for one machine says nothing of another.
        let place = resource.map_or_else(String::new, |name| format!("[on {name}] "));
        for Finding { command, decision, rule, reason, rememberable, writes_git_config, push } in
            findings
        {
            // Only the owner opens a host, by an answer or by a rule. A dry run needs neither, and so opens none.
            let has_owners_say = decision != Decision::Allow || rule.starts_with("config:");
            let hosts =
                push.filter(|_| pushes_from_here && has_owners_say).map_or_else(Vec::new, |push| {
                    let inside = push.directory.and_then(|directory| {
                        directory_inside(&session.workspace, &directory.to_string_lossy()).ok()
                    });
                    let directory = inside.as_deref().unwrap_or(&session.workspace);
                    runward_sandbox::push_hosts(
                        &self.confinement.host,
                        directory,
                        push.remote.as_deref(),
                    )
                });
            if decision != Decision::Allow {
                judgement.remembered_as.push(
                    (rememberable && !writes_git_config)
                        .then(|| format!("{place}{rule} {}", hosts.join(" "))),
                );
                judgement.ruling.objections.push(Objection {
                    command: secrets.mask(&command).into_owned(),
                    decision,
                    rule,
                    reason,
                });
            }
            judgement.openings.git_config |= writes_git_config;
            for host in hosts.iter().filter_map(|host| host.parse().ok()) {
                if !judgement.openings.hosts.contains(&host) {
                    judgement.openings.hosts.push(host);
                }
            }
        }
        if judgement.ruling.decision == Decision::Ask {
            judgement.circumstances =
                self.circumstances(session, plan, private, &judgement.ruling.objections);
        }
        judgement
    }

    fn circumstances(
        &self,
        session: &Session,
        plan: &Plan,
        private: &PrivateInput,
        objections: &[Objection],
    ) -> Vec<String> {
        let shell = plan
            .work
            .shell_id()
            .and_then(|id| self.journal.shell(&session.id, id).ok())
            .unwrap_or_default();
        let mut env = lock(&session.record).env(&self.base_env, &session.profile());
        environment::apply(&shell.env, &mut env);
        let after_dollars =
            objections.iter().flat_map(|objection| objection.command.split('$').skip(1));
        let names: BTreeSet<&str> = after_dollars
            .filter_map(|rest| {
                let rest = rest.trim_start_matches('{');
                // PowerShell's `$env:NAME`.
                let has_drive =
                    rest.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("env:"));
                rest[if has_drive { 4 } else { 0 }..]
                    .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
                    .next()
            })
            .filter(|name| !private.env.contains_key(*name))
            .collect();
        let values = names.into_iter().filter_map(|name| {
            let defined = shell
                .definitions
                .iter()
                .find(|(defined, _)| defined == name)
                .map(|(_, code)| code.trim_end().to_owned());
            defined.or_else(|| {
                Some(format!("{name}={:?}", env.get(&environment::spelling(&env, name.into()))?))
            })
        });
        let directory = shell
            .cwd
            .as_ref()
            .filter(|_| plan.cwd.is_none())
            .map(|cwd| format!("the shell in {cwd:?}"));
        let own_env = private.env.keys().map(|name| format!("{name} set by the call, not shown"));
        let stdin = plan
            .has_stdin_text
            .then(|| format!("{} bytes of stdin, not shown", private.stdin.len()));
        directory.into_iter().chain(values).chain(own_env).chain(stdin).collect()
    }

    fn verdict(&self, session: &Session, plan: &Plan, stdin: Option<&str>) -> Verdict {
        if let Work::RunShell(RunShell { command, resource: Some(name), .. }) = &plan.work
            && let Ok(resource) = self.resource(&session.tenant, name)
        {
            let workspace = resource.workspace();
            let context = Context {
                workspace,
                cwd: Some(&workspace.join(plan.cwd.as_deref().unwrap_or(Path::new("")))),
                attached: true,
                private_tmp: false,
                guarded_repository: false,
                stdin,
            };
            return self.config.policy.judge(Subject::Shell(command), &context);
        }
        let profile = session.profile();
        let is_native = plan.work.needs_native();
        // To the embedded shell the workspace is `/`, and its `/tmp` is a directory of the project like any other.
        let workspace = if is_native { &session.workspace } else { Path::new("/") };
        let relative_cwd =
            plan.cwd.as_deref().map(|cwd| cwd.strip_prefix(&session.workspace).unwrap_or(cwd));
        let shell_cwd =
            plan.work.shell_id().and_then(|id| self.journal.shell(&session.id, id).ok()?.cwd);
        let cwd = workspace.join(relative_cwd.or(shell_cwd.as_deref()).unwrap_or(Path::new("")));
        let is_full = profile.level == SandboxLevel::Full;
        let guards_config = is_full || profile.level == SandboxLevel::Seatbelt;
        let context = Context {
            workspace,
            cwd: Some(&cwd),
            attached: lock(&session.record).attached.is_some(),
            private_tmp: is_native && is_full,
            guarded_repository: is_native && guards_config && profile.repository.is_some(),
            stdin,
        };
        let judge = |subject| self.config.policy.judge(subject, &context);
        match &plan.work {
            Work::RunShell(shell)
                if self.shells.announced.is_some_and(WindowsShell::is_powershell) =>
            {
                judge(Subject::PowerShell(&shell.command))
            }
            Work::RunShell(shell) => judge(Subject::Shell(&shell.command)),
            Work::RunProcess(RunProcess { executable, args, .. }) => self
                .config
                .policy
                .judge(Subject::Argv(&[std::slice::from_ref(executable), args].concat()), &context),
            Work::RunScript(RunScript { language: Language::Powershell, script, .. }) => {
                judge(Subject::PowerShell(script))
            }
            Work::RunScript(RunScript { script, args, .. }) => {
                judge(Subject::Script { text: script, args })
            }
            Work::Git(git) => self.config.policy.judge(Subject::Argv(&git.argv()), &context),
            Work::Ipython(cell) => judge(Subject::Python(&cell.code)),
            Work::Exec(exec) => match exec.code() {
                Some(EmbeddedCode::Shell(text)) => self
                    .config
                    .policy
                    .judge(Subject::Script { text: &text, args: &exec.args }, &context),
                Some(EmbeddedCode::Wasm { .. }) => judge(Subject::Code { language: "wasm" }),
                _ => judge(Subject::Code { language: "node" }),
            },
        }
    }
}
