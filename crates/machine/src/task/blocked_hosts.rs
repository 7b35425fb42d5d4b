//! Asks about the hosts that a job was kept from, and tells the supervisor which connections should wait.

use std::sync::Arc;
use std::time::Duration;

use runward_journal::{JobId, Permissions, Status, StoredApproval, add_new, now_ms};
use runward_protocol::{Answer, Approval, Decision, Objection};
use runward_proxy::HostRule;
use runward_supervisor::NetworkRules;

use super::state::Task;
use crate::consent::{hosts_of, opened_by};

/// Whoever has looked at the questions this lately is taken to be still there.
const ATTENTION_SPAN: Duration = Duration::from_secs(10);

impl Task {
    /// Returns the id of a question that waits. A question never changes once it is asked, so a host that comes later
    /// gets a question of its own.
    pub(super) async fn ask_for_hosts(&mut self, id: &JobId, status: &Status) -> Option<String> {
        let (mut next_run, mut open) = (Permissions::default(), self.session.allowed_hosts());
        let (tracked, blocked) = (&self.jobs[id], &status.blocked_hosts);
        next_run.add(&tracked.given);
        open.extend(tracked.given.hosts.iter().cloned());
        let (request, approvals) = (Arc::clone(&tracked.plan.request), self.approvals.at(now_ms()));
        let is_new = |host: &&String| {
            let is_closed = host
                .parse::<HostRule>()
                .is_ok_and(|host| !open.iter().any(|rule| rule.opens(&host)));
            is_closed && approvals.about_host(host).is_none()
        };
        let hosts: Vec<_> = blocked.iter().filter(is_new).cloned().collect();
        if hosts.is_empty() {
            let mut asked = blocked.iter().filter_map(|host| approvals.about_host(host));
            return asked.find(|it| it.answer.is_none()).map(|it| it.approval_id.clone());
        }
        let private = status.private_names.iter().filter(|(_, address)| hosts.contains(address));
        let objections = private.map(|(name, address)| Objection {
            command: name.clone(),
            decision: Decision::Ask,
            rule: "private-address".into(),
            reason: format!("resolves to {address}, which is on a private network"),
        });
        let approval = Approval {
            action: Approval::ALLOW_HOST.into(),
            objections: objections.collect(),
            ..self.new_approval(&request, &[])
        };
        let stored = StoredApproval::new(Approval { hosts, ..approval }, request.digest.clone());
        let id = self.ask_owner(StoredApproval { next_run, ..stored }).await.ok();
        if self.context.attended_at.lock().is_some_and(|time| time.elapsed() < ATTENTION_SPAN) {
            self.note_attention();
        }
        id
    }

    pub(super) fn note_attention(&mut self) {
        let waiting = self.approvals.about_hosts().filter(|it| it.approval.answer.is_none());
        let seen: Vec<_> = waiting.flat_map(|it| hosts_of(&it.approval)).collect();
        if seen != self.seen_hosts {
            self.seen_hosts = seen;
            self.send_network_rules(None);
        }
    }

    /// A yes for once reaches the jobs that are still running, and a later question of theirs comes to the front.
    pub(super) fn tell_waiting_jobs(&mut self, answered: &Approval) {
        let is_blocked =
            |status: &Status| answered.hosts.iter().any(|host| status.blocked_hosts.contains(host));
        let jobs =
            self.jobs.iter().filter(|(_, it)| answered.is_opening() && is_blocked(&it.status));
        for id in jobs.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            let tracked = self.jobs.get_mut(&id).expect("it was just found");
            if answered.answer == Some(Answer::Once) {
                add_new(&mut tracked.given.hosts, &opened_by(answered).hosts);
                tracked.answered_midway.push(answered.approval_id.clone());
            }
            if !tracked.status.is_over() {
                let mut asked = tracked
                    .status
                    .blocked_hosts
                    .iter()
                    .filter_map(|host| self.approvals.about_host(host));
                tracked.status.approval_id =
                    asked.find(|it| it.answer.is_none()).map(|it| it.approval_id.clone());
                self.publish_unless_saving(&id);
            }
        }
    }

    /// A yes that came too late for a connection is kept for the next run.
    pub(super) async fn use_up_answers(&mut self, id: &JobId, still_blocked: &[String]) {
        for approval_id in std::mem::take(&mut self.tracked(id).answered_midway) {
            let found =
                self.approvals.about_hosts().find(|it| it.approval.approval_id == approval_id);
            if found.is_some_and(|it| {
                it.approval.hosts.iter().all(|host| !still_blocked.contains(host))
            }) {
                let _ = self.withdraw_approval(&approval_id).await;
            }
        }
    }

    /// Takes back the questions about hosts that the owner has opened in another way.
    pub(super) async fn drop_settled_questions(&mut self) {
        let open = self.session.allowed_hosts();
        let is_settled = |it: &&StoredApproval| {
            it.approval.answer.is_none()
                && hosts_of(&it.approval).all(|host| open.iter().any(|rule| rule.opens(&host)))
        };
        for mut stored in
            self.approvals.about_hosts().filter(is_settled).cloned().collect::<Vec<_>>()
        {
            stored.approval.answer = Some(Answer::Session);
            let _ = self.save_approval(stored).await;
        }
    }

    pub(super) fn network_rules(&self) -> NetworkRules {
        let (record, context) = (self.session.record(), &self.context);
        let refused =
            self.approvals.about_hosts().filter(|it| it.approval.answer == Some(Answer::Deny));
        let answered = self.jobs.iter().filter(|(_, tracked)| !tracked.answered_midway.is_empty());
        let with_own =
            |it: &super::state::Tracked| [&it.plan.permissions.hosts[..], &it.given.hosts].concat();
        let profile = self.session.profile();
        let settings =
            profile.home_files.iter().map(|file| &file.text).chain(context.base_env.values());
        NetworkRules {
            allow: self.session.allowed_hosts(),
            upstream: context.upstream.clone(),
            publish: record.published.clone(),
            ssh_agent: record.ssh_agent.clone(),
            job_hosts: answered.map(|(id, tracked)| (id.to_string(), with_own(tracked))).collect(),
            awaited: self.seen_hosts.clone(),
            denied: refused.flat_map(|it| hosts_of(&it.approval)).collect(),
            mirrors: settings.flat_map(|text| runward_sandbox::hosts_in(text)).collect(),
        }
    }
}
