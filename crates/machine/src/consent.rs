//! Matches a job that the policy questions with the owner's answers.
//!
//! This is a pure copy of one session's approvals. Only the session's task uses it, one job at a time, which is what
//! makes `once` mean once. The task journals each change.

use runward_journal::{Permissions, StoredApproval};
use runward_protocol::{Answer, Approval, Error, ErrorKind, Result};
use runward_proxy::HostRule;
use runward_sandbox::{Access, Grant as OpenPath};

use crate::error::no_such_approval;
use crate::guard;
use crate::projects::Project;

const MAX_PENDING: usize = 100;

/// What the policy asks about a job.
#[derive(Clone)]
pub struct Question {
    /// Covers the work, the hosts that a yes opens, and the circumstances; and after a `+`, the exported variables.
    /// The agent can change where a remote leads, or what a variable holds, so those are part of what is approved.
    pub digest: String,
    /// For each objection, the name under which an answer for the session covers later ones like it.
    pub remembered_as: Vec<Option<String>>,
    /// Like `digest`, and the same in every session. `None` for a job that is given values which are not shown.
    pub portable_digest: Option<String>,
    /// What decides the meaning of the questioned commands, besides their text.
    pub circumstances: Vec<String>,
}

impl Question {
    /// The names under which an answer for the project is kept.
    pub fn project_names(&self) -> Vec<String> {
        let kinds: Option<Vec<_>> = self.remembered_as.iter().cloned().collect();
        kinds.unwrap_or_else(|| self.portable_digest.iter().cloned().collect())
    }

    fn is_covered_by(&self, project: &Project) -> bool {
        let is_known =
            |name: &String| project.commands.iter().any(|(_, names)| names.contains(name));
        let names = self.project_names();
        !names.is_empty() && names.iter().all(is_known)
    }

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
    pub project: &'a Project,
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
    /// An approval's id, `owner` or `project`.
    pub approved_by: Option<String>,
    /// What was blocked in an earlier run, and is open for this one.
    pub permissions: Permissions,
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
                asked().find(|it| is_lasting(it)).or(self.remembering(question))
            {
                id(lasting)
            } else if question.is_covered_by(job.project) {
                "project".into()
            } else if let Some(once) = answered(Some(Answer::Once)) {
                grant.uses.push(once.clone());
                id(once)
            } else {
                return Consent::Pending(answered(None).map(id));
            });
        }
        for stored in
            self.0.iter().filter(|it| it.approval.is_opening() && it.digest == job.work_digest)
        {
            let StoredApproval { approval, next_run, .. } = stored;
            let is_once = approval.answer == Some(Answer::Once);
            if is_once {
                grant.permissions.add(&opened_by(approval));
            } else if !is_lasting(stored) || *next_run == Permissions::default() {
                continue;
            }
            grant.permissions.add(next_run);
            // A yes for the session keeps guarded files open to this same work.
            grant.uses.extend(
                (is_once || approval.objections.iter().all(|it| it.rule != guard::RULE))
                    .then(|| stored.clone()),
            );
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

    /// Questions about hosts, about paths and about actions have a limit each.
    pub fn check_room_for(&self, new: &Approval) -> Result<()> {
        let is_alike = |other: &Approval| {
            other.action == new.action && other.is_worth_a_prompt() == new.is_worth_a_prompt()
                || !other.is_opening() && !new.is_opening()
        };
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

    /// The waiting questions that ask for nothing but what these rules and paths open.
    pub fn covered_by(&self, rules: &[HostRule], paths: &[OpenPath]) -> Vec<StoredApproval> {
        let is_open = |wanted: &OpenPath| {
            paths.iter().any(|it| it.access >= wanted.access && wanted.path.starts_with(&it.path))
        };
        let covered = self.0.iter().filter(|StoredApproval { approval, .. }| {
            let wanted = opened_by(approval);
            approval.is_opening()
                && approval.answer.is_none()
                && approval.objections.is_empty()
                && wanted.opens_anything()
                && wanted.hosts.iter().all(|host| rules.iter().any(|rule| rule.opens(host)))
                && wanted.paths.iter().all(is_open)
        });
        covered.cloned().collect()
    }

    /// The approval, if it may be given this answer.
    pub fn answerable(&self, id: &str, answer: Answer) -> Result<StoredApproval> {
        let found = self.0.iter().find(|stored| stored.approval.approval_id == id);
        let stored = found.ok_or_else(|| no_such_approval(id))?;
        // The owner may take back a yes, or think better of a no.
        let takes_back = answer == Answer::Deny && !stored.approval.is_opening();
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

    pub fn remove(&mut self, id: &str) {
        self.0.retain(|stored| stored.approval.approval_id != id);
    }

    fn about_actions(&self) -> impl Iterator<Item = &StoredApproval> {
        self.0.iter().filter(|stored| !stored.approval.is_opening())
    }

    pub fn about_hosts(&self) -> impl Iterator<Item = &StoredApproval> {
        self.0.iter().filter(|stored| stored.approval.action == Approval::ALLOW_HOST)
    }
}

pub fn hosts_of(approval: &Approval) -> impl Iterator<Item = HostRule> {
    approval.hosts.iter().filter_map(|host| host.parse().ok())
}

/// The hosts and the paths that an approval shows.
pub fn opened_by(approval: &Approval) -> Permissions {
    let each = [(&approval.read, Access::Read), (&approval.write, Access::Write)];
    let paths = each.into_iter().flat_map(|(paths, access)| {
        paths.iter().map(move |it| OpenPath { path: it.into(), access })
    });
    Permissions {
        hosts: hosts_of(approval).collect(),
        paths: paths.collect(),
        ..Permissions::default()
    }
}

/// An answer for the project that could not be kept there holds for the session.
fn is_lasting(stored: &StoredApproval) -> bool {
    match stored.approval.answer {
        Some(Answer::Project) => stored.project_names.is_empty(),
        answer => answer == Some(Answer::Session),
    }
}
