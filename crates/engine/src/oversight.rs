//! The record of actions, approvals, grants, and a look at the policy.

use runward_config::OWNER_TENANT;
use runward_machine::{
    Control, ControlReply, OpenRecord, Query, SessionBackend, no_such_approval, no_such_record,
};
use runward_protocol::{
    Action, Answer, Approval, ApprovalList, Error, ErrorKind, GrantList, Granted, PolicyRule,
    PolicyRules, Record, Result,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::caller::Caller;
use crate::decisions::Decision;
use crate::directory::Engine;

impl Engine {
    /// `id` is a job's or an action's.
    pub async fn record(&self, caller: &Caller, id: &str) -> Result<Record> {
        let query = Query::Record(id.into());
        let record: Record = match self.hold_job(caller, id).await {
            Ok(held) => typed(held.backend.query(query).await?)?,
            Err(_) => self.find_anywhere(query).await?,
        };
        Some(record)
            .filter(|it| caller.may_see(&it.tenant, &it.session_id))
            .ok_or_else(|| no_such_record(id))
    }

    /// The approvals that wait for an answer, oldest first.
    pub async fn approvals(&self, caller: &Caller) -> Result<ApprovalList> {
        caller.require_owner("see approvals")?;
        let mut approvals: Vec<Approval> = typed(self.machine.query(Query::Approvals).await?)?;
        let elsewhere = self.runners.survey(|_| Query::Approvals).await.into_values().flatten();
        approvals.extend(elsewhere.flat_map(typed::<Vec<Approval>>).flatten());
        approvals.sort_by_key(|approval| approval.created_at_ms);
        Ok(ApprovalList { approvals })
    }

    pub async fn approval(&self, caller: &Caller, id: &str) -> Result<Approval> {
        caller.require_owner("see approvals")?;
        self.find_anywhere(Query::Approval(id.into())).await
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
        match self.control(caller, &session_id, Control::Answer(id.into(), answer)).await? {
            ControlReply::Approval(approval) => Ok(*approval),
            _ => Err(no_such_approval(id)),
        }
    }

    pub async fn grants(&self, caller: &Caller) -> Result<GrantList> {
        caller.require_owner("see grants")?;
        let mut grants: Vec<Granted> = typed(self.machine.query(Query::Grants).await?)?;
        let elsewhere = self.runners.survey(|_| Query::Grants).await.into_values().flatten();
        grants.extend(elsewhere.flat_map(typed::<Vec<Granted>>).flatten());
        Ok(GrantList { grants })
    }

    pub async fn revoke_grant(&self, caller: &Caller, id: &str) -> Result<Granted> {
        caller.require_owner("revoke grants")?;
        let revoked: Granted = self.find_anywhere(Query::Revoke(id.into())).await?;
        let session_id = revoked.session_id.as_deref().unwrap_or_default();
        self.record_decision(caller, session_id, Decision::of_revocation(&revoked)).await;
        Ok(revoked)
    }

    pub fn policy(&self) -> PolicyRules {
        let policy = &self.config().policy;
        let rules = policy.describe().into_iter().map(|rule| PolicyRule {
            name: rule.name,
            commands: rule.commands,
            decision: rule.decision,
            reason: rule.reason,
            configured: rule.configured,
        });
        PolicyRules { strict: policy.is_strict(), rules: rules.collect() }
    }

    /// The record of an action that no backend keeps, with no request yet. It says too whether this server knows all
    /// the secrets of the session.
    pub(crate) fn open_record(
        &self,
        caller: &Caller,
        session_id: &str,
        action: &str,
    ) -> (OpenRecord, bool) {
        let session = self.find_session(caller, session_id).ok();
        let (session_id, tenant) = match &session {
            Some(session) => (&*session.record.id, &*session.record.tenant),
            None => (
                caller.only_session().unwrap_or_default(),
                caller.only_tenant().unwrap_or(OWNER_TENANT),
            ),
        };
        let known =
            session.as_ref().and_then(|session| session.backend.secrets(&session.record.id));
        let (is_known, secrets) =
            (known.is_some(), known.unwrap_or_else(|| self.context.secrets.of(tenant)));
        (OpenRecord::new(&self.context.journal, session_id, tenant, secrets, action), is_known)
    }

    /// Records an action that never reached a backend. Returns the refusal, which now names its record.
    pub(crate) async fn record_refusal(
        &self,
        caller: &Caller,
        session_id: &str,
        action: &Action,
        refusal: Error,
    ) -> Error {
        let (mut record, knows_secrets) = self.open_record(caller, session_id, action.def().name);
        if knows_secrets {
            record = record.with_action(action);
        } else {
            record.record.erased.push("request".into());
        }
        record
            .finish(Err(action.def().refusal(refusal)))
            .await
            .expect_err("the result was an error")
    }

    /// The answer of this machine, or else of whichever runner has the thing.
    async fn find_anywhere<T: DeserializeOwned>(&self, query: Query) -> Result<T> {
        let is_absent = |answer: &Result<Value>| {
            answer.as_ref().is_err_and(|error| {
                matches!(error.kind, ErrorKind::NotFound | ErrorKind::RunnerOffline)
            })
        };
        let mut answer = self.machine.query(query.clone()).await;
        if is_absent(&answer) {
            let mut others = self.runners.survey(|_| query.clone()).await.into_values();
            answer = others.find(|other| !is_absent(other)).unwrap_or(answer);
        }
        typed(answer?)
    }
}

/// The answer to a query, as its type.
pub fn typed<T: DeserializeOwned>(answer: Value) -> Result<T> {
    serde_json::from_value(answer).map_err(Error::internal)
}
