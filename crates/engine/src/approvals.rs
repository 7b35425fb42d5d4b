//! The owner's side of approvals, and a look at the policy.

use runward_protocol::{
    Action, Answer, Approval, ApprovalList, Error, ErrorKind, JobRequest, PolicyRule, PolicyRules,
    Result, Ruling,
};

use crate::plan::Plan;
use crate::remote::Operation;
use crate::session::Command;
use crate::{Caller, Engine, blocking, brief};

impl Engine {
    /// Those that wait for an answer, oldest first.
    pub async fn approvals(&self, caller: &Caller) -> Result<ApprovalList> {
        caller.require_owner("see approvals")?;
        let mut approvals: Vec<_> =
            self.0.journal.approvals(None)?.into_iter().map(|stored| stored.approval).collect();
        approvals.extend(
            self.0
                .survey::<ApprovalList>(caller, Operation::Approvals)
                .await
                .into_iter()
                .flatten()
                .flat_map(|list| list.approvals),
        );
        approvals.retain(|approval| approval.answer.is_none());
        approvals.sort_by_key(|approval| approval.created_at_ms);
        Ok(ApprovalList { approvals })
    }

    pub async fn approval(&self, caller: &Caller, id: &str) -> Result<Approval> {
        caller.require_owner("see approvals")?;
        match self.0.journal.approval(id)? {
            Some(stored) => Ok(stored.approval),
            None => {
                self.0
                    .find_on_runners(
                        caller,
                        Operation::Approval { id: id.into(), answer: None },
                        no_such_approval(id),
                    )
                    .await
            }
        }
    }

    /// Nothing runs yet: the caller sends its action again.
    pub async fn answer_approval(
        &self,
        caller: &Caller,
        id: &str,
        answer: Answer,
    ) -> Result<Approval> {
        caller.require_owner("answer approvals")?;
        let session_id = self.approval(caller, id).await?.session_id;
        if let Some(runner) = self.0.runner_of(caller, &session_id)? {
            return runner
                .ask(caller, Operation::Approval { id: id.into(), answer: Some(answer) })
                .await;
        }
        let session = self.0.find_session(caller, &session_id)?;
        let approval = session
            .ask(|reply| Command::Answer(id.to_owned(), answer, reply))
            .await
            .ok_or_else(|| no_such_approval(id))??;
        self.0.journal.sync().await.map(|()| approval)
    }

    pub fn policy(&self) -> PolicyRules {
        let policy = &self.0.config.policy;
        let rules = policy.describe().into_iter().map(|rule| PolicyRule {
            name: rule.name,
            commands: rule.commands,
            decision: rule.decision,
            reason: rule.reason,
            configured: rule.configured,
        });
        PolicyRules { strict: policy.is_strict(), rules: rules.collect() }
    }

    /// What the policy would say to a job, leaving approvals aside. Nothing runs and nothing is recorded.
    pub async fn check_policy(
        &self,
        caller: &Caller,
        session_id: &str,
        request: JobRequest,
    ) -> Result<Ruling> {
        if let Some(runner) = self.0.runner_of(caller, session_id)? {
            let action = Action::Job(Box::new(request));
            let check = Operation::CheckPolicy {
                session_id: session_id.into(),
                action: action.def().name.into(),
                fields: action.to_fields(),
            };
            return runner.ask(caller, check).await;
        }
        let (session, core) = (self.0.find_session(caller, session_id)?, self.0.clone());
        let (plan, private) = Plan::new(request);
        Ok(blocking(move || core.judge(&session, &plan, &private).ruling).await)
    }
}

pub fn no_such_approval(id: &str) -> Error {
    let suggestion = "It may have expired or been used. Send the action again for a new one.";
    Error::new(ErrorKind::NotFound, format!("no approval `{}` is waiting", brief(id)), suggestion)
}
