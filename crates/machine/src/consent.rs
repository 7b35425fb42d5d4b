//! Matches a job that the policy questions with the owner's answers.
//!
//! This is a pure copy of one session's approvals. Only the session's task uses it, one job at a time, which is what
//! makes `once` mean once. The task journals each change.

use runward_journal::StoredApproval;
use runward_protocol::{Answer, Approval, Error, ErrorKind, Result};
use runward_proxy::HostRule;

use crate::error::no_such_approval;

const MAX_PENDING: usize = 100;
/// The `action` of an approval that is about hosts which the sandbox blocked.
pub const ALLOW_HOST: &str = "allow_host";

/// What the policy asks about a job.
#[derive(Clone)]
pub struct Question {
    /// Covers the work, the hosts that a yes opens, and the circumstances; and after a `+`, the exported variables.
    /// The agent can change where a remote leads, or what a variable holds, so those are part of what is approved.
    pub digest: String,
    /// For each objection, the name under which an answer for the session covers later ones like it.
    pub remembered_as: Vec<Option<String>>,
    /// What decides the meaning of the questioned commands, besides their text.
    pub circumstances: Vec<String>,
}

impl Question {
    /// An approval that was stored in journal format 1 has only the first part.
    fn has_digest(&self, stored: &str) -> bool {
        self.digest == stored || self.digest.split('+').next() == Some(stored)
    }
}

/// A job that wants to run.
pub struct Applicant<'a> {
    pub work_digest: &'a str,
    pub question: Option<&'a Question>,
    pub by_owner: bool,
    /// For a job that is judged again: the id and digest of the approval that first admitted it.
    pub held: Option<(&'a str, &'a str)>,
}

pub enum Consent {
    Granted(Grant),
    Denied,
    /// The owner must answer first. This is the question's id, if it has been asked already.
    Pending(Option<String>),
}

#[derive(Default)]
pub struct Grant {
    /// An approval's id, or `owner`.
    pub approved_by: Option<String>,
    /// Hosts that were blocked in an earlier run, and are open for this one.
    pub hosts: Vec<HostRule>,
    /// The approvals that the job uses up.
    pub uses: Vec<StoredApproval>,
}

pub struct Approvals(pub Vec<StoredApproval>);

impl Approvals {
    /// Forgets those that have expired. Call it before each use.
    pub fn at(&mut self, now_ms: u64) -> &mut Self {
        self.0.retain(|stored| stored.approval.expires_at_ms > now_ms);
        self
    }

    pub fn decide(&self, job: &Applicant<'_>) -> Consent {
        let mut grant = Grant::default();
        if let Some(question) = job.question {
            let asked =
                || self.about_actions().filter(|stored| question.has_digest(&stored.digest));
            let answered = |answer| asked().find(|stored| stored.approval.answer == answer);
            let id = |stored: &StoredApproval| stored.approval.approval_id.clone();
            grant.approved_by = Some(if job.by_owner {
                grant.uses.extend(asked().filter(|stored| !is_lasting(stored)).cloned());
                "owner".into()
            } else if answered(Some(Answer::Deny)).is_some() {
                return Consent::Denied;
            } else if let Some((id, _)) = job.held.filter(|(_, digest)| question.has_digest(digest))
            {
                id.into()
            } else if let Some(lasting) =
                answered(Some(Answer::Session)).or(self.remembering(question))
            {
                id(lasting)
            } else if let Some(once) = answered(Some(Answer::Once)) {
                grant.uses.push(once.clone());
                id(once)
            } else {
                return Consent::Pending(answered(None).map(id));
            });
        }
        for stored in self.about_hosts().filter(|stored| stored.digest == job.work_digest) {
            if stored.approval.answer == Some(Answer::Once) {
                grant.hosts.extend(hosts_of(&stored.approval));
                grant.uses.push(stored.clone());
            }
        }
        Consent::Granted(grant)
    }

    pub fn use_up(&mut self, used: &[StoredApproval]) {
        used.iter().for_each(|used| self.remove(&used.approval.approval_id));
    }

    /// Adds an approval, or replaces the one with its id.
    pub fn put(&mut self, stored: StoredApproval) {
        self.remove(&stored.approval.approval_id);
        self.0.push(stored);
    }

    /// Questions about hosts and about actions have a limit each.
    pub fn check_room_for(&self, new: &Approval) -> Result<()> {
        let is_alike =
            |other: &Approval| (other.action == ALLOW_HOST) == (new.action == ALLOW_HOST);
        let others = self.0.iter().map(|stored| &stored.approval);
        if others.filter(|other| other.answer.is_none() && is_alike(other)).count() < MAX_PENDING {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::LimitExceeded,
            format!(
                "the session is at its limit of {MAX_PENDING} approvals that wait for an answer"
            ),
            "Ask the user to answer them: `runward approve`.",
        ))
    }

    /// The question about a host that waits, or that the owner has refused.
    pub fn about_host(&self, host: &String) -> Option<&Approval> {
        self.about_hosts().map(|stored| &stored.approval).find(|approval| {
            matches!(approval.answer, None | Some(Answer::Deny)) && approval.hosts.contains(host)
        })
    }

    /// The approval, if it may be given this answer.
    pub fn answerable(&self, id: &str, answer: Answer) -> Result<StoredApproval> {
        let found = self.0.iter().find(|stored| stored.approval.approval_id == id);
        let stored = found.ok_or_else(|| no_such_approval(id))?;
        // The owner may take back a yes, or think better of a no.
        let takes_back = answer == Answer::Deny && stored.approval.action != ALLOW_HOST;
        match stored.approval.answer {
            Some(earlier) if earlier != answer && earlier != Answer::Deny && !takes_back => {
                Err(Error::invalid("decision", "this approval has been answered already"))
            }
            _ => Ok(stored.clone()),
        }
    }

    /// An answer for the session that covers the question's first objection, if all its objections are so covered.
    fn remembering(&self, question: &Question) -> Option<&StoredApproval> {
        let covering = question.remembered_as.iter().map(|name| {
            let name = name.as_ref()?;
            self.about_actions()
                .find(|stored| is_lasting(stored) && stored.remembers.contains(name))
        });
        covering.collect::<Option<Vec<_>>>()?.first().copied()
    }

    fn remove(&mut self, id: &str) {
        self.0.retain(|stored| stored.approval.approval_id != id);
    }

    fn about_actions(&self) -> impl Iterator<Item = &StoredApproval> {
        self.0.iter().filter(|stored| stored.approval.action != ALLOW_HOST)
    }

    fn about_hosts(&self) -> impl Iterator<Item = &StoredApproval> {
        self.0.iter().filter(|stored| stored.approval.action == ALLOW_HOST)
    }
}

pub fn hosts_of(approval: &Approval) -> impl Iterator<Item = HostRule> {
    approval.hosts.iter().filter_map(|host| host.parse().ok())
}

fn is_lasting(stored: &StoredApproval) -> bool {
    stored.approval.answer == Some(Answer::Session)
}
