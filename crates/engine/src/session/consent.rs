//! Whether a job that the policy questions may run. Deciding it here, in order, is what makes `once` mean once.

use runward_protocol::{
    Answer, Approval, Decision, Error, ErrorKind, Objection, Result, Work, random_id,
};
use runward_proxy::HostRule;
use serde_json::json;

use super::actor::Actor;
use crate::approvals::no_such_approval;
use crate::journal::StoredApproval;
use crate::judge::{Judgement, Openings};
use crate::plan::Plan;
use crate::record::hex_digest;
use crate::{brief, lock, millis, now_ms};

const MAX_PENDING: usize = 100;
const MAX_SHOWN_BYTES: usize = 64 << 10;
const ALLOW_HOST: &str = "allow_host";

impl Actor {
    /// Puts the ruling and what it opens into `plan`, using up any approval that was for once.
    pub(super) fn obtain_consent(
        &mut self,
        plan: &mut Plan,
        judgement: Judgement,
        by_owner: bool,
    ) -> Result<()> {
        let Judgement { mut ruling, mut openings, remembered_as, circumstances } = judgement;
        if let Some(denied) =
            ruling.objections.iter().find(|objection| objection.decision == Decision::Deny)
        {
            return Err(Error::new(
                ErrorKind::PolicyDenied,
                explain(denied),
                "Do not look for another way to do it: ask the user.",
            ));
        }
        if matches!(plan.work, Work::Ipython(_))
            && ruling.decision == Decision::Ask
            && openings != Openings::default()
        {
            let message = "a cell runs in the kernel, to which no approval can open a remote or the repository's config";
            return Err(Error::new(
                ErrorKind::CapabilityUnavailable,
                message,
                "Use the `git` action.",
            ));
        }
        let hosts: Vec<String> = openings.hosts.iter().map(HostRule::to_string).collect();
        let (for_hosts, for_actions): (Vec<_>, Vec<_>) = self
            .core
            .journal
            .approvals(Some(&self.session.id))?
            .into_iter()
            .partition(|stored| stored.approval.action == ALLOW_HOST);
        let mut used_up = Vec::new();

        if ruling.decision == Decision::Ask {
            // The agent can change where a remote leads, or what a variable holds, so these are part of what was approved.
            let digest = hex_digest(json!([plan.digest, hosts, circumstances]).to_string());
            let for_this = || for_actions.iter().filter(|stored| stored.digest == digest);
            let answered = |answer| {
                for_this()
                    .find(|stored| stored.approval.answer == answer)
                    .map(|stored| &stored.approval)
            };
            let remembering = |name: &Option<String>| {
                for_actions.iter().find(|stored| {
                    stored.approval.answer == Some(Answer::Session)
                        && name.as_ref().is_some_and(|name| stored.remembers.contains(name))
                })
            };
            let remembered = remembered_as
                .iter()
                .map(remembering)
                .collect::<Option<Vec<_>>>()
                .and_then(|all| Some(&all.first()?.approval));
            ruling.approved_by = Some(if by_owner {
                used_up.extend(
                    for_this()
                        .filter(|stored| stored.approval.answer != Some(Answer::Session))
                        .map(|stored| &stored.approval),
                );
                "owner".to_owned()
            } else if answered(Some(Answer::Deny)).is_some() {
                return Err(Error::new(
                    ErrorKind::PolicyDenied,
                    "the owner said no to this",
                    "Do not look for another way to do it: ask the user.",
                ));
            } else if let Some(lasting) = answered(Some(Answer::Session)).or(remembered) {
                lasting.approval_id.clone()
            } else if let Some(once) = answered(Some(Answer::Once)) {
                used_up.push(once);
                once.approval_id.clone()
            } else {
                let id = match answered(None) {
                    Some(waiting) => waiting.approval_id.clone(),
                    None => {
                        let question = Approval {
                            objections: ruling.objections.clone(),
                            hosts,
                            writes_git_config: openings.git_config,
                            ..self.question(plan, &circumstances)
                        };
                        self.raise(
                            question,
                            digest.clone(),
                            remembered_as.into_iter().flatten().collect(),
                            &for_actions,
                        )?
                    }
                };
                let message = ruling.objections.iter().map(explain).collect::<Vec<_>>().join("; ");
                let suggestion = format!(
                    "Nothing ran. Ask the user to run `runward approve {id}`, then send the same action again."
                );
                return Err(
                    Error::new(ErrorKind::ApprovalRequired, message, suggestion).with_approval(&id)
                );
            });
        }

        for stored in for_hosts.iter().filter(|stored| {
            stored.digest == plan.digest && stored.approval.answer == Some(Answer::Once)
        }) {
            openings.hosts.extend(
                stored.approval.hosts.iter().filter_map(|host| host.parse::<HostRule>().ok()),
            );
            used_up.push(&stored.approval);
        }
        for approval in used_up {
            self.core.journal.use_up_approval(&approval.approval_id)?;
            self.must_sync = true;
        }
        (plan.ruling, plan.openings) = (ruling, openings);
        Ok(())
    }

    fn question(&self, plan: &Plan, circumstances: &[String]) -> Approval {
        let mut command = self.session.secrets().mask(&plan.text()).into_owned();
        if command.len() > MAX_SHOWN_BYTES {
            let left_out = command.split_off(command.floor_char_boundary(MAX_SHOWN_BYTES)).len();
            command += &format!("\n[{left_out} more bytes are not shown]");
        }
        circumstances.iter().for_each(|line| command += &format!("\n# with {}", brief(line)));
        Approval {
            approval_id: random_id("apr_", 12),
            session_id: self.session.id.clone(),
            tenant: self.session.tenant.clone(),
            workspace: self.session.workspace.to_string_lossy().into_owned(),
            action: plan.work.action_name().to_owned(),
            command,
            cwd: plan.cwd.as_ref().map(|cwd| cwd.to_string_lossy().into_owned()),
            objections: Vec::new(),
            hosts: Vec::new(),
            writes_git_config: false,
            answer: None,
            created_at_ms: now_ms(),
            expires_at_ms: now_ms() + millis(self.core.config.approvals.lifetime(None)),
        }
    }

    fn raise(
        &self,
        approval: Approval,
        digest: String,
        remembers: Vec<String>,
        others: &[StoredApproval],
    ) -> Result<String> {
        if others.iter().filter(|stored| stored.approval.answer.is_none()).count() >= MAX_PENDING {
            let message = format!(
                "the session is at its limit of {MAX_PENDING} approvals that wait for an answer"
            );
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                message,
                "Ask the user to answer them: `runward approve`.",
            ));
        }
        let id = approval.approval_id.clone();
        self.core.journal.save_approval(&StoredApproval { approval, digest, remembers })?;
        tracing::info!(approval = id, session = self.session.id, "approval waits");
        Ok(id)
    }

    /// Asks the owner about the hosts that a job was kept from, and returns the question's id. A question never changes
    /// once it is asked, so a host that comes later gets one of its own.
    pub(super) fn ask_for_hosts(&self, plan: &Plan, blocked: &[String]) -> Option<String> {
        let mut asked = self.core.journal.approvals(Some(&self.session.id)).ok()?;
        asked.retain(|stored| {
            stored.approval.action == ALLOW_HOST
                && matches!(stored.approval.answer, None | Some(Answer::Deny))
        });
        let about = |host: &String| {
            asked
                .iter()
                .map(|stored| &stored.approval)
                .find(|approval| approval.hosts.contains(host))
        };
        let hosts: Vec<String> = blocked
            .iter()
            .filter(|host| about(host).is_none() && host.parse::<HostRule>().is_ok())
            .cloned()
            .collect();
        if hosts.is_empty() {
            return blocked
                .iter()
                .filter_map(about)
                .find(|approval| approval.answer.is_none())
                .map(|approval| approval.approval_id.clone());
        }
        self.raise(
            Approval { action: ALLOW_HOST.into(), hosts, ..self.question(plan, &[]) },
            plan.digest.clone(),
            Vec::new(),
            &asked,
        )
        .ok()
    }

    pub(super) fn answer(&mut self, id: &str, answer: Answer) -> Result<Approval> {
        let mut stored = self.core.journal.approval(id)?.ok_or_else(|| no_such_approval(id))?;
        match stored.approval.answer {
            None => {}
            Some(earlier) if earlier == answer => return Ok(stored.approval),
            // The owner may take back a yes, or think better of a no.
            Some(earlier)
                if earlier == Answer::Deny
                    || (answer == Answer::Deny && stored.approval.action != ALLOW_HOST) => {}
            Some(_) => {
                return Err(Error::invalid("decision", "this approval has been answered already"));
            }
        }
        if (answer, stored.approval.action.as_str()) == (Answer::Session, ALLOW_HOST) {
            let mut record = lock(&self.session.record).clone();
            record.allowed_hosts.extend(
                stored.approval.hosts.iter().filter_map(|host| host.parse::<HostRule>().ok()),
            );
            self.core.journal.save_session(&record)?;
            *lock(&self.session.record) = record;
            self.send_network_rules();
        }
        stored.approval.answer = Some(answer);
        stored.approval.expires_at_ms =
            now_ms() + millis(self.core.config.approvals.lifetime(Some(answer)));
        self.core.journal.save_approval(&stored)?;
        tracing::info!(approval = id, ?answer, "approval answered");
        Ok(stored.approval)
    }
}

fn explain(objection: &Objection) -> String {
    format!("`{}`: {}", objection.command, objection.reason)
}
