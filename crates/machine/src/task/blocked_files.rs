//! Puts into a job's result what the sandbox had to do with its files, and asks the owner about that.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use runward_changes::SetAside;
use runward_journal::{BlockedFiles, JobId, Permissions, Status, StoredApproval, add_new, now_ms};
use runward_output::{Log, View};
use runward_protocol::{Answer, Approval, OutputMode, Stream};
use runward_sandbox::Access;
use runward_supervisor::{Outcome, Progress, Stdin};

use super::state::Task;
use crate::explain::{self, Blocked, Cause, Evidence};
use crate::grants::{grantable, offer_for_writing};
use crate::guard::{self, WHY_GUARDED, listed};
use crate::session::Session;

/// Of the command's start, and of the end of each stream.
const MAX_READ_BYTES: usize = 16 << 10;
const MAX_LISTED_PATHS: usize = 32;

/// What a look at a job's end has found.
#[derive(Default)]
pub(super) struct Findings {
    blocked: Vec<Blocked>,
    pub set_aside: Vec<SetAside>,
    private: Vec<PathBuf>,
    notes: Vec<String>,
}

impl Task {
    /// `locked` is what the broker has refused.
    pub(super) async fn examine(
        &mut self,
        id: &JobId,
        outcome: &Outcome,
        progress: &Progress,
        locked: &[String],
    ) -> Findings {
        let (tracked, mut findings) = (&self.jobs[id], Findings::default());
        let request = &tracked.plan.request;
        let (Some(started_ms), None, false) = (
            tracked.status.started_ms,
            request.work.resource(),
            matches!(outcome, Outcome::NotStarted { .. }),
        ) else {
            return findings;
        };
        let (text, has_failed) = (request.text(), *outcome != Outcome::Exited { code: 0 });
        let shell_cwd = tracked.admitted.as_ref().and_then(|it| it.state.shell.cwd.as_ref());
        let mut evidence = Evidence {
            profile: self.session.profile(),
            opened: [self.session.opened_paths(), tracked.plan.permissions.paths.clone()].concat(),
            command: self
                .session
                .secrets()
                .mask(&text[..text.floor_char_boundary(MAX_READ_BYTES)])
                .into_owned(),
            cwd: request.cwd.as_ref().or(shell_cwd).unwrap_or(&tracked.plan.workspace).clone(),
            is_embedded: !request.work.needs_native(),
            started_ms,
            errors: String::new(),
        };
        // What a command that succeeds prints on stdout may be any file's text.
        let reads_stdout =
            has_failed || request.stdin == Stdin::Terminal || evidence.command.contains("2>&1");
        for stream in Stream::BOTH
            .into_iter()
            .filter(|it| progress.totals[it.index()] > 0 && (reads_stdout || *it == Stream::Stderr))
        {
            evidence.errors += &match &progress.text {
                Some(texts) => texts[stream.index()].clone(),
                None => {
                    let (id, total) = (id.clone(), progress.totals[stream.index()]);
                    self.session
                        .blocking_at_once(move |session| tail(session, &id, stream, total))
                        .await
                }
            };
            evidence.errors.push('\n');
        }
        findings.notes.extend(
            explain::notes_on_limits(&evidence)
                .filter(|_| has_failed || evidence.command.contains('|')),
        );
        findings
            .notes
            .extend(explain::note_on_global_git_config(&evidence).filter(|_| !has_failed));
        let is_own_end =
            matches!(outcome, Outcome::Exited { .. }) && request.work.action_name() != "ipython";
        let wanted = explain::note_on_terminal(
            &evidence,
            request.stdin,
            has_failed,
            progress.ends_in_prompt,
        );
        findings.notes.extend(wanted.filter(|_| is_own_end));
        findings.notes.extend(self.note_on_signing(&evidence).filter(|_| !has_failed));
        let may_have_private = explain::may_have_private_writes(&evidence);
        if may_have_private || explain::has_failure(&evidence.errors) {
            let look = move |session: &Session| {
                let private =
                    if may_have_private { explain::private_writes(&evidence) } else { Vec::new() };
                (explain::blocked_paths(session, &evidence), private)
            };
            (findings.blocked, findings.private) = self.session.blocking_at_once(look).await;
            let is_named = |path: &Path| {
                path.file_name().is_some_and(|name| text.contains(&*name.to_string_lossy()))
            };
            findings
                .private
                .retain(|path| self.told_private.insert(path.clone()) || is_named(path));
        }
        let locked: Vec<_> =
            locked.iter().map(|path| Blocked::new(path.into(), Cause::Guarded)).collect();
        add_new(&mut findings.blocked, &locked);
        findings
    }

    fn note_on_signing(
        &self,
        Evidence { profile, command, is_embedded, .. }: &Evidence,
    ) -> Option<String> {
        let makes_commits = ["commit", "tag ", "merge", "rebase", "cherry-pick", "revert"]
            .iter()
            .any(|it| command.contains(it));
        (profile.is_confined() && !is_embedded && makes_commits && command.contains("git "))
            .then_some(())?;
        let keys = self.session.with_attachment(|it| it.users_git.signing_keys.join("`, `"));
        (!keys.is_empty()).then(|| format!("The owner's git setting `{keys}` does not hold in the sandbox, which has no signing key. Nothing was signed."))
    }

    /// For a job that still has processes.
    pub(super) async fn take_set_aside(&mut self, id: JobId) {
        if self.jobs.contains_key(&id) {
            let job = id.clone();
            let set_aside =
                self.session.blocking_at_once(move |it| it.tracker.warden.take(&job)).await;
            let mut status = self.tracked(&id).status.clone();
            self.report_files(&id, Findings { set_aside, ..Findings::default() }, &mut status)
                .await;
            self.tracked(&id).status.blocked_files = status.blocked_files;
            self.publish_unless_saving(&id);
        }
    }

    pub(super) async fn report_files(
        &mut self,
        id: &JobId,
        mut findings: Findings,
        status: &mut Status,
    ) {
        let Findings { blocked, set_aside, private, notes } = &findings;
        if blocked.is_empty() && set_aside.is_empty() && private.is_empty() && notes.is_empty() {
            return;
        }
        let approval_id = self.ask_for_paths(id, &findings).await;
        let (mut notes, secrets) = (std::mem::take(&mut findings.notes), self.session.secrets());
        notes.extend(sentences(&self.session, &findings, approval_id.as_deref()));
        let moved = findings.set_aside.iter().flat_map(|batch| &batch.files).map(|(path, _)| path);
        let paths = findings.blocked.iter().map(|it| &it.path).chain(moved);
        let paths: Vec<_> = paths
            .take(MAX_LISTED_PATHS)
            .map(|it| secrets.mask(&it.to_string_lossy()).into_owned())
            .collect();
        let files: &mut BlockedFiles = status.blocked_files.get_or_insert_default();
        add_new(&mut files.paths, &paths);
        files.paths.truncate(MAX_LISTED_PATHS);
        files.notes.extend(notes.iter().map(|note| secrets.mask(note).into_owned()));
        files.notes.drain(..files.notes.len().saturating_sub(MAX_LISTED_PATHS / 4));
        files.approval_id = approval_id.or(files.approval_id.take());
    }

    /// Whether there is a question must not depend on any file outside the sandbox.
    async fn ask_for_paths(
        &mut self,
        id: &JobId,
        Findings { blocked, set_aside, .. }: &Findings,
    ) -> Option<String> {
        let (request, mut next_run) =
            (Arc::clone(&self.jobs[id].plan.request), Permissions::default());
        let mut approval =
            Approval { action: Approval::ALLOW_PATH.into(), ..self.new_approval(&request, &[]) };
        let (mut closed, secrets) = (Vec::new(), self.session.secrets());
        let relative =
            |path: &Path| path.strip_prefix(&self.session.workspace).unwrap_or(path).to_owned();
        let mut object = |path: &Path, reason: String| {
            approval
                .objections
                .push(guard::objection(secrets.mask(&relative(path).to_string_lossy()), reason));
        };
        for Blocked { path, cause, is_directory } in
            blocked.iter().filter(|it| !secrets.appear_in(&*it.path.to_string_lossy()))
        {
            match cause {
                Cause::Closed(access) => closed.push((path.clone(), *access, *is_directory)),
                Cause::Guarded => {
                    object(
                        path,
                        format!(
                            "is guarded, since {WHY_GUARDED}. A yes lets the same command write it"
                        ),
                    );
                    next_run.git_config |=
                        !runward_guard::is_setting(&relative(path)) && request.work.needs_native();
                    next_run.guarded.push(relative(path));
                }
                Cause::NeverOpened | Cause::Hidden => {}
            }
        }
        for SetAside { directory, files, is_whole, .. } in set_aside {
            tracing::warn!(job = &**id, directory = %directory.display(), "guarded files were set aside");
            files.iter().for_each(|(path, text)| {
                let names_hooks = text.contains("hookspath");
                let effect = if names_hooks { ", so that git runs the hooks there" } else { "" };
                object(
                    path,
                    format!("was set aside, and a yes puts it in place{effect}. It holds: {text}"),
                )
            });
            // The same command can then run again, and what it writes is compared with what was approved.
            let are_settings: Vec<_> =
                files.iter().map(|(path, _)| runward_guard::is_setting(&relative(path))).collect();
            next_run.unlocks.settings |= are_settings.contains(&true);
            next_run.unlocks.hooks |= are_settings.contains(&false);
            next_run
                .guarded
                .extend(files.iter().filter(|_| !is_whole).map(|(path, _)| relative(path)));
        }
        if closed.is_empty() && approval.objections.is_empty() {
            return None;
        }
        let resolve = move |session: &Session| {
            let real = closed.into_iter().map(|(path, access, is_directory)| {
                match grantable(session, &path, access) {
                    Ok(_) if access == Access::Write => {
                        (offer_for_writing(session, &path, is_directory), access, true)
                    }
                    Ok(grant) => (grant.path.clone(), access, grant.path.exists()),
                    Err(_) => (path, access, false),
                }
            });
            real.collect::<Vec<_>>()
        };
        let closed = self.session.blocking_at_once(resolve).await;
        let is_moot =
            approval.objections.is_empty() && closed.iter().all(|(.., is_there)| !is_there);
        for (path, access, _) in closed {
            let list =
                if access == Access::Write { &mut approval.write } else { &mut approval.read };
            add_new(list, &[path.to_string_lossy().into_owned()]);
        }
        approval.writes_git_config = next_run.git_config;
        let is_same = |other: &&StoredApproval| {
            let Approval { action, read, write, objections, .. } = &other.approval;
            set_aside.is_empty()
                && (action, read, write, objections)
                    == (&approval.action, &approval.read, &approval.write, &approval.objections)
        };
        for earlier in self.approvals.at(now_ms()).0.iter().filter(is_same) {
            match earlier.approval.answer {
                Some(Answer::Deny) => return None,
                None if earlier.digest == request.digest => {
                    return Some(earlier.approval.approval_id.clone());
                }
                _ => {}
            }
        }
        if !blocked.is_empty() || next_run.opens_anything() {
            next_run.add(&self.jobs[id].given);
        }
        let set_aside = set_aside.iter().map(|batch| batch.id.clone()).collect();
        let stored = StoredApproval::new(approval, request.digest.clone());
        self.ask_owner(StoredApproval { next_run, set_aside, is_moot, ..stored }).await.ok()
    }
}

/// One sentence or two for each cause.
fn sentences(
    session: &Session,
    Findings { blocked, set_aside, private, .. }: &Findings,
    approval_id: Option<&str>,
) -> Vec<String> {
    let shown =
        |path: &'_ PathBuf| path.strip_prefix(&session.workspace).unwrap_or(path).to_owned();
    let with = |cause: Cause| {
        Some(listed(blocked.iter().filter(|it| it.cause == cause).map(|it| shown(&it.path))))
            .filter(|it| !it.is_empty())
    };
    let mut all = vec![
        with(Cause::Closed(Access::Read)).map(|it| format!("The sandbox does not show {it}. If it exists, the owner can open it with `runward allow --read PATH`.")),
        with(Cause::Closed(Access::Write)).map(|it| format!("The sandbox does not let commands write {it}. The owner can open it with `runward allow --write PATH`.")),
        with(Cause::NeverOpened).map(|it| format!("The sandbox kept it from {it}. The system's directories are read-only, and keys and whole homes stay closed.")),
        with(Cause::Hidden).map(|it| format!("The owner has hidden {it} (`sandbox.hide`).")),
        with(Cause::Guarded).map(|it| format!("The sandbox guards {it}, since {WHY_GUARDED}.")),
    ];
    all.extend(set_aside.iter().map(|SetAside { files, directory, .. }| {
        let files = listed(files.iter().map(|(path, _)| shown(path)));
        Some(format!(
            "The change to {files} was set aside in {}, since {WHY_GUARDED}.",
            directory.display()
        ))
    }));
    let is_whole = set_aside.iter().all(|batch| batch.is_whole)
        && blocked.iter().all(|it| matches!(it.cause, Cause::Hidden | Cause::NeverOpened));
    let effect =
        if is_whole { "which puts it in place" } else { "and then send the same command again" };
    all.push(approval_id.map(|id| {
        format!("If that is needed, ask the user to run `runward approve {id}`, {effect}.")
    }));
    all.push(private.first().and_then(|first| session.profile().private_path(first)).map(|real| {
        format!(
            "{} is not in the owner's directories, only in the session's own ({}), which is deleted with it. To write \
             there for real, the owner must first run `runward allow --write PATH`.",
            listed(private),
            real.display()
        )
    }));
    all.into_iter().flatten().collect()
}

/// It blocks.
fn tail(session: &Session, id: &JobId, stream: Stream, total: u64) -> String {
    let log = Log::open(&session.context.state.logs(&session.id), id, stream, total);
    let view = View {
        mode: OutputMode::Clean,
        max_bytes: MAX_READ_BYTES,
        folds_crlf: false,
        finished: true,
        code_page: None,
    };
    runward_output::read_from(&log, total.saturating_sub(MAX_READ_BYTES as u64), view)
        .map(|page| page.content)
        .unwrap_or_default()
}
