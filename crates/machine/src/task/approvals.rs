//! Obtains consent for a judged job, asks the owner where it is lacking, and takes the owner's answers.

use std::sync::Arc;

use runward_journal::{Permissions, Request, StoredApproval, Transaction, millis, now_ms};
use runward_protocol::person::brief;
use runward_protocol::{
    Answer, Approval, Decision, Error, ErrorKind, Objection, Result, Work, random_id,
};
use runward_proxy::HostRule;

use super::state::Task;
use crate::consent::{ALLOW_HOST, Applicant, Consent, Grant};
use crate::error::unavailable;
use crate::offload::compute;
use crate::stages::Judged;

const MAX_SHOWN_BYTES: usize = 64 << 10;

impl Task {
    /// Nothing is used up yet. `held` is as in [`Applicant`].
    pub(super) async fn obtain_consent(
        &mut self,
        judged: &Judged,
        held: Option<(&str, &str)>,
    ) -> Result<Grant> {
        let Judged { requested, ruling, permissions, question, .. } = judged;
        let request = &requested.request;
        let denied = |message: &str| {
            Error::new(
                ErrorKind::PolicyDenied,
                message,
                "Do not look for another way to do it: ask the user.",
            )
        };
        if let Some(objection) = ruling.objections.iter().find(|it| it.decision == Decision::Deny) {
            return Err(denied(&explain(objection)));
        } else if matches!(request.work, Work::Ipython(_))
            && question.is_some()
            && *permissions != Permissions::default()
        {
            let message = "a cell runs in the kernel, to which no approval can open a remote or the repository's config";
            return Err(unavailable(message, "Use the `git` action."));
        }
        let (work_digest, by_owner) = (request.digest.as_str(), requested.by_owner);
        let applicant = Applicant { work_digest, question: question.as_ref(), by_owner, held };
        let id = match (self.approvals.at(now_ms()).decide(&applicant), question) {
            (Consent::Granted(grant), _) => return Ok(grant),
            (Consent::Pending(Some(id)), _) => id,
            (Consent::Pending(None), Some(question)) => {
                let approval = Approval {
                    objections: ruling.objections.clone(),
                    hosts: permissions.hosts.iter().map(HostRule::to_string).collect(),
                    writes_git_config: permissions.git_config,
                    ..self.new_approval(request, &question.circumstances)
                };
                let remembers = question.remembered_as.iter().flatten().cloned().collect();
                self.ask_owner(StoredApproval {
                    approval,
                    digest: question.digest.clone(),
                    remembers,
                })
                .await?
            }
            (Consent::Denied | Consent::Pending(None), _) => {
                return Err(denied("the owner said no to this"));
            }
        };
        let message = ruling.objections.iter().map(explain).collect::<Vec<_>>().join("; ");
        let suggestion = format!(
            "Nothing ran. Ask the user to run `runward approve {id}`, then send the same action again."
        );
        Err(Error::new(ErrorKind::ApprovalRequired, message, suggestion).with_approval(&id))
    }

    /// Asks the owner about the hosts that a job was kept from, and returns the question's id. A question never changes
    /// once it is asked, so a host that comes later gets a question of its own.
    pub(super) async fn ask_for_hosts(
        &mut self,
        request: Arc<Request>,
        blocked: &[String],
    ) -> Option<String> {
        let approvals = self.approvals.at(now_ms());
        let is_new = |host: &&String| {
            approvals.about_host(host).is_none() && host.parse::<HostRule>().is_ok()
        };
        let hosts: Vec<_> = blocked.iter().filter(is_new).cloned().collect();
        if hosts.is_empty() {
            let mut asked = blocked.iter().filter_map(|host| approvals.about_host(host));
            return asked.find(|it| it.answer.is_none()).map(|it| it.approval_id.clone());
        }
        let approval =
            Approval { action: ALLOW_HOST.into(), hosts, ..self.new_approval(&request, &[]) };
        self.ask_owner(StoredApproval {
            approval,
            digest: request.digest.clone(),
            remembers: Vec::new(),
        })
        .await
        .ok()
    }

    /// `stored` is from `Approvals::answerable`.
    pub(super) async fn record_answer(
        &mut self,
        mut stored: StoredApproval,
        answer: Answer,
    ) -> Result<Approval> {
        if stored.approval.answer.replace(answer) != Some(answer) {
            stored.approval.expires_at_ms = self.expiry(Some(answer));
            self.save_approval(stored.clone()).await?;
            tracing::info!(approval = stored.approval.approval_id, ?answer, "approval answered");
            // A no takes consent back from the jobs that are still queued.
            self.state_changed();
        }
        Ok(stored.approval)
    }

    fn new_approval(&self, request: &Request, circumstances: &[String]) -> Approval {
        let mut command = compute(request.work.size(), || {
            self.session.secrets().mask(&request.text()).into_owned()
        });
        if command.len() > MAX_SHOWN_BYTES {
            let left_out = command.split_off(command.floor_char_boundary(MAX_SHOWN_BYTES)).len();
            command += &format!("\n[{left_out} more bytes are not shown]");
            command.shrink_to_fit();
        }
        circumstances.iter().for_each(|line| command += &format!("\n# with {}", brief(line)));
        Approval {
            approval_id: random_id("apr_", 12),
            session_id: self.session.id.to_string(),
            tenant: self.session.tenant.clone(),
            workspace: self.session.workspace.to_string_lossy().into_owned(),
            action: request.work.action_name().to_owned(),
            command,
            cwd: request.cwd.as_ref().map(|cwd| cwd.to_string_lossy().into_owned()),
            objections: Vec::new(),
            hosts: Vec::new(),
            writes_git_config: false,
            answer: None,
            created_at_ms: now_ms(),
            expires_at_ms: self.expiry(None),
        }
    }

    async fn ask_owner(&mut self, stored: StoredApproval) -> Result<String> {
        self.approvals.check_room_for(&stored.approval)?;
        let id = stored.approval.approval_id.clone();
        self.save_approval(stored).await?;
        tracing::info!(approval = id, session = &*self.session.id, "approval waits");
        Ok(id)
    }

    async fn save_approval(&mut self, stored: StoredApproval) -> Result<()> {
        self.context.journal.write(Transaction::default().save_approval(&stored)).await?;
        self.approvals.put(stored);
        Ok(())
    }

    fn expiry(&self, answer: Option<Answer>) -> u64 {
        now_ms() + millis(self.context.config.approvals.lifetime(answer))
    }
}

fn explain(objection: &Objection) -> String {
    format!("`{}`: {}", objection.command, objection.reason)
}
