//! Records what the owner opens and closes, so that the timeline can show it among the agents' work.

use runward_machine::{Control, ControlReply};
use runward_protocol::{Allow, Approval, GrantAccess, GrantKind, Granted};
use serde_json::{Value, json};

use crate::caller::Caller;
use crate::directory::Engine;

/// The name of the action, and the request that its record gets. `subject` says what it was about.
pub struct Decision(&'static str, Value);

impl Decision {
    /// `None` for a request that opens nothing, or whose reply says what it opened.
    pub fn of_request(control: &Control) -> Option<Self> {
        Some(match control {
            Control::Allow(Allow { host, read, write, project, always }) => {
                let scope = match (always, project) {
                    (true, _) => "always",
                    (_, true) => "project",
                    _ => "session",
                };
                let subject = listed(host.iter().chain(read).chain(write));
                Self("allow", json!({"subject": subject, "scope": scope}))
            }
            Control::Publish(request) => {
                Self("publish", json!({"subject": format!("port {}", request.port)}))
            }
            Control::Grant(GrantAccess { ssh_agent, credential }) => {
                let hosts = credential.iter().map(|credential| &credential.host);
                Self("grant", json!({"subject": listed(ssh_agent.iter().chain(hosts))}))
            }
            _ => return None,
        })
    }

    /// The answer to a question about an action is shown on that action, and needs no record of its own.
    pub fn of_reply(reply: &ControlReply) -> Option<Self> {
        let ControlReply::Approval(approval) = reply else { return None };
        let Approval { command, hosts, read, write, answer, objections, .. } = &**approval;
        let mut subject = listed(hosts.iter().chain(read).chain(write));
        if subject.is_empty() {
            subject = listed(objections.iter().map(|objection| &objection.command));
        }
        let request = json!({"subject": subject, "decision": answer, "asked_by": command});
        approval.is_opening().then_some(Self("answer_approval", request))
    }

    pub fn of_revocation(Granted { kind, value, scope, .. }: &Granted) -> Self {
        let subject = if *kind == GrantKind::Port { &format!("port {value}") } else { value };
        Self("revoke", json!({"subject": subject, "kind": kind, "scope": scope}))
    }
}

impl Engine {
    pub(crate) async fn record_decision(
        &self,
        caller: &Caller,
        session_id: &str,
        Decision(action, request): Decision,
    ) {
        let Value::Object(mut fields) = request else { return };
        fields.insert("by_user".into(), true.into());
        let record = self.open_record(caller, session_id, action).0.with_fields(fields);
        record.finish_with(json!({})).await;
    }
}

fn listed<'a>(items: impl Iterator<Item = &'a String>) -> String {
    items.map(String::as_str).collect::<Vec<_>>().join(", ")
}
