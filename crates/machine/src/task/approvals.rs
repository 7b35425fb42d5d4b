//! Obtains consent for a judged job or a guarded write, and asks the owner where it is lacking.

use runward_journal::{Request, StoredApproval, Transaction, millis, now_ms};
use runward_protocol::person::brief;
use runward_protocol::{
    Answer, Approval, Decision, Error, ErrorKind, Objection, Result, Work, random_id,
};
use runward_proxy::HostRule;

use super::state::Task;
use crate::consent::{Applicant, Consent, Grant, Question};
use crate::error::unavailable;
use crate::guard;
use crate::offload::compute;
use crate::session::GuardedWrite;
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
        if let Some(objection) = ruling.objections.iter().find(|it| it.decision == Decision::Deny) {
            return Err(denied(&explain(objection)));
        } else if matches!(request.work, Work::Ipython(_))
            && question.is_some()
            && permissions.opens_anything()
        {
            let message = "a cell runs in the kernel, to which no approval can open a remote or the repository's config";
            return Err(unavailable(message, "Use the `git` action."));
        }
        let (work_digest, by_owner) = (request.digest.as_str(), requested.by_owner);
        let project = &self.session.project();
        let applicant =
            Applicant { work_digest, question: question.as_ref(), by_owner, project, held };
        let id = match (self.approvals.at(now_ms()).decide(&applicant), question) {
            (Consent::Granted(grant), _) => return Ok(grant),
            (Consent::Pending(Some(id)), _) => id,
            (Consent::Pending(None), Some(question)) => {
                let paths: Vec<_> = permissions
                    .paths
                    .iter()
                    .map(|it| it.path.to_string_lossy().into_owned())
                    .collect();
                let approval = Approval {
                    objections: ruling.objections.clone(),
                    hosts: permissions.hosts.iter().map(HostRule::to_string).collect(),
                    // What is pushed to is pulled from as well.
                    read: paths.clone(),
                    write: paths,
                    writes_git_config: permissions.git_config,
                    ..self.new_approval(request, &question.circumstances)
                };
                let remembers = question.remembered_as.iter().flatten().cloned().collect();
                let stored = StoredApproval::new(approval, question.digest.clone());
                self.ask_owner(StoredApproval {
                    remembers,
                    project_names: question.project_names(),
                    ..stored
                })
                .await?
            }
            (Consent::Denied | Consent::Pending(None), _) => {
                return Err(denied("the owner said no to this"));
            }
        };
        Err(unanswered(&ruling.objections, &id))
    }

    /// A yes that covers one write is used up here.
    pub(super) async fn consent_to_write(&mut self, write: GuardedWrite) -> Result<()> {
        let GuardedWrite { action, paths, shown, digest } = write;
        let objections = vec![guard::objection(
            guard::listed(&paths),
            format!("is guarded, since {}", guard::WHY_GUARDED),
        )];
        let question = Question {
            digest,
            portable_digest: None,
            remembered_as: vec![None],
            circumstances: Vec::new(),
        };
        let project = &self.session.project();
        let applicant = Applicant {
            work_digest: "",
            question: Some(&question),
            by_owner: false,
            project,
            held: None,
        };
        let id = match self.approvals.at(now_ms()).decide(&applicant) {
            Consent::Granted(grant) => {
                self.context
                    .journal
                    .write(Transaction::default().use_up_approvals(&grant.uses))
                    .await?;
                self.approvals.use_up(&grant.uses);
                return Ok(());
            }
            Consent::Denied => return Err(denied("the owner said no to this")),
            Consent::Pending(Some(id)) => id,
            Consent::Pending(None) => {
                let approval =
                    Approval { objections: objections.clone(), ..self.approval_of(&action, shown) };
                self.ask_owner(StoredApproval::new(approval, question.digest)).await?
            }
        };
        Err(unanswered(&objections, &id))
    }

    pub(super) fn new_approval(&self, request: &Request, circumstances: &[String]) -> Approval {
        let command = compute(request.work.size(), || {
            self.session.secrets().mask(&request.text()).into_owned()
        });
        let mut approval = self.approval_of(request.work.action_name(), command);
        circumstances
            .iter()
            .for_each(|line| approval.command += &format!("\n# with {}", brief(line)));
        Approval {
            cwd: request.cwd.as_ref().map(|cwd| cwd.to_string_lossy().into_owned()),
            ..approval
        }
    }

    fn approval_of(&self, action: &str, mut command: String) -> Approval {
        if command.len() > MAX_SHOWN_BYTES {
            let left_out = command.split_off(command.floor_char_boundary(MAX_SHOWN_BYTES)).len();
            command += &format!("\n[{left_out} more bytes are not shown]");
            command.shrink_to_fit();
        }
        Approval {
            approval_id: random_id("apr_", 12),
            session_id: self.session.id.to_string(),
            tenant: self.session.tenant.clone(),
            workspace: self.session.workspace.to_string_lossy().into_owned(),
            action: action.into(),
            command,
            cwd: None,
            objections: Vec::new(),
            hosts: Vec::new(),
            read: Vec::new(),
            write: Vec::new(),
            writes_git_config: false,
            answer: None,
            created_at_ms: now_ms(),
            expires_at_ms: self.expiry(None),
        }
    }

    pub(super) async fn ask_owner(&mut self, stored: StoredApproval) -> Result<String> {
        self.approvals.check_room_for(&stored.approval)?;
        let id = stored.approval.approval_id.clone();
        self.save_approval(stored).await?;
        tracing::info!(approval = id, session = &*self.session.id, "approval waits");
        Ok(id)
    }

    pub(super) async fn save_approval(&mut self, stored: StoredApproval) -> Result<()> {
        self.context.journal.write(Transaction::default().save_approval(&stored)).await?;
        self.approvals.put(stored);
        Ok(())
    }

    pub(super) fn expiry(&self, answer: Option<Answer>) -> u64 {
        now_ms() + millis(self.context.config.approvals.lifetime(answer))
    }
}

fn denied(message: &str) -> Error {
    Error::new(
        ErrorKind::PolicyDenied,
        message,
        "Do not look for another way to do it: ask the user.",
    )
}

fn unanswered(objections: &[Objection], id: &str) -> Error {
    let message = objections.iter().map(explain).collect::<Vec<_>>().join("; ");
    let suggestion = format!(
        "Nothing ran. Ask the user to run `runward approve {id}`, then send the same action again."
    );
    Error::new(ErrorKind::ApprovalRequired, message, suggestion).with_approval(id)
}

fn explain(objection: &Objection) -> String {
    format!("`{}`: {}", objection.command, objection.reason)
}
