//! Takes the owner's answers, and opens what a yes opens.

use runward_journal::{Permissions, StoredApproval, Transaction, add_new, now_ms};
use runward_protocol::person::brief;
use runward_protocol::{Answer, Approval, Error, ErrorKind, Result};
use runward_sandbox::{Access, Grant};

use super::state::Task;
use crate::consent::opened_by;
use crate::grants::open_path;
use crate::projects::ProjectKey;
use crate::session::Session;

impl Task {
    pub(super) async fn answer(&mut self, id: &str, answer: Answer) -> Result<Approval> {
        let mut stored = self.approvals.at(now_ms()).answerable(id, answer)?;
        if stored.approval.answer.replace(answer) == Some(answer) {
            return Ok(stored.approval);
        } else if answer != Answer::Deny {
            let approved = stored.clone();
            let Permissions { hosts, paths, .. } =
                self.session.blocking_at_once(move |it| carry_out(it, &approved)).await?;
            self.edit_record(Box::new(move |record| {
                add_new(&mut record.allowed_hosts, &hosts);
                add_new(&mut record.opened_paths, &paths);
                Ok(())
            }))
            .await?;
        }
        let approval = self.keep_answer(stored).await?;
        self.answer_opened().await.map(|()| approval)
    }

    /// These answers open nothing themselves, so revoking the grant that led to them closes all of it.
    pub(super) async fn answer_opened(&mut self) -> Result<()> {
        let (hosts, paths) = (self.session.allowed_hosts(), self.session.opened_paths());
        let covered = self.approvals.at(now_ms()).covered_by(&hosts, &paths);
        for mut stored in covered {
            stored.approval.answer = Some(Answer::Session);
            stored.next_run = Permissions::default();
            self.keep_answer(stored).await?;
        }
        Ok(())
    }

    /// Stores an answered approval, and tells all that waits for it.
    async fn keep_answer(&mut self, mut stored: StoredApproval) -> Result<Approval> {
        let answer = stored.approval.answer;
        stored.approval.expires_at_ms = self.expiry(answer);
        self.save_approval(stored.clone()).await?;
        tracing::info!(approval = stored.approval.approval_id, ?answer, "approval answered");
        self.tell_waiting_jobs(&stored.approval);
        // A no takes consent back from the jobs that are still queued.
        self.state_changed();
        self.send_network_rules(None);
        Ok(stored.approval)
    }

    pub(super) async fn withdraw_approval(&mut self, id: &str) -> Result<()> {
        let withdrawn: Vec<_> =
            self.approvals.0.iter().filter(|it| it.approval.approval_id == id).cloned().collect();
        self.context.journal.write(Transaction::default().use_up_approvals(&withdrawn)).await?;
        self.approvals.use_up(&withdrawn);
        // A queued job must not run on it.
        let admitted =
            self.jobs.values_mut().filter(|it| it.plan.ruling.approved_by.as_deref() == Some(id));
        admitted.for_each(|tracked| tracked.approved_digest = None);
        self.state_changed();
        Ok(())
    }
}

/// Does what a yes does on the disk, and returns what the session's record gains. It blocks.
fn carry_out(session: &Session, stored: &StoredApproval) -> Result<Permissions> {
    let StoredApproval { approval, set_aside, project_names, .. } = stored;
    let key = (approval.answer == Some(Answer::Project))
        .then(|| ProjectKey::of(&session.record()))
        .transpose()?;
    let mut opened = opened_by(approval);
    opened.paths.retain(|it| it.access == Access::Write || it.path.exists() || stored.is_moot);
    for Grant { path, access } in &mut opened.paths {
        let is_directory = path.to_string_lossy().ends_with('/');
        if open_path(session, path, *access, Some(is_directory))?.path != *path {
            return Err(Error::invalid(
                "decision",
                format!("{} has become a link since the question", path.display()),
            ));
        }
        *path = path.components().collect();
    }
    set_aside.iter().try_for_each(|batch| session.tracker.warden.approve(batch)).map_err(
        |error| {
            Error::new(ErrorKind::EditConflict, error.to_string(), "Look at the files in question.")
        },
    )?;
    if !approval.is_opening() {
        // The rest is open only to the job that was asked about.
        opened.paths.retain(|it| it.access == Access::Read);
        opened.hosts.clear();
    } else if approval.answer == Some(Answer::Once) {
        opened = Permissions::default();
    }
    let Some(key) = key else { return Ok(opened) };
    let command = (!project_names.is_empty())
        .then(|| (brief(&approval.command).to_owned(), project_names.clone()));
    let edited = session.context.projects.edit(key, |project| {
        add_new(&mut project.hosts, &opened.hosts);
        add_new(&mut project.paths, &opened.paths);
        add_new(&mut project.commands, &command);
    });
    edited.map(|()| Permissions::default())
}
