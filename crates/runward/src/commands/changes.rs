//! `changes` and `undo`, across all sessions of this directory's workspace.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::builder::NonEmptyStringValueParser;
use runward_protocol::limits::MAX_OUTPUT_BYTES;
use runward_protocol::person::brief;
use runward_protocol::{
    Action, ChangeList, ListChanges, Observation, UncoveredPath, Undo, Undone, random_id,
};

use super::unexpected;
use crate::connect::Link;
use crate::dirs::Dirs;
use crate::terminal::{escaped, notice, print, print_json, print_listing, print_table};
use crate::workspace::{self, Workspace};

#[derive(clap::Args)]
struct Selection {
    /// Only this job or action
    #[arg(value_parser = NonEmptyStringValueParser::new(), conflicts_with = "since")]
    id: Option<String>,
    /// This job or action, and all later ones
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    since: Option<String>,
    /// Only this file or directory; it can be repeated
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    selection: Selection,
    /// Show each file's diff
    #[arg(long)]
    diff: bool,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    #[command(flatten)]
    selection: Selection,
    /// Also undo what another job or you yourself may have changed
    #[arg(long)]
    include_shared: bool,
}

pub async fn list(dirs: Dirs, ListArgs { selection, diff }: ListArgs) -> Result<ExitCode> {
    let (link, session, paths) = reach(dirs, &selection).await?;
    let Selection { id, since, json, .. } = selection;
    let max_output_bytes = Some(MAX_OUTPUT_BYTES);
    let request = ListChanges { id, since, paths, diff, max_output_bytes, all_sessions: true };
    match link.act_in(&session, &Action::ListChanges(request)).await? {
        observation if json => print_json(&observation)?,
        Observation::ChangeList(list) => print_list(list, diff)?,
        other => return Err(unexpected(&other)),
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn undo(
    dirs: Dirs,
    UndoArgs { selection, include_shared }: UndoArgs,
) -> Result<ExitCode> {
    let (link, session, paths) = reach(dirs, &selection).await?;
    let Selection { id, since, json, .. } = selection;
    let idempotency_key = Some(random_id("undo-", 26));
    let request = Undo { id, since, paths, include_shared, idempotency_key, all_sessions: true };
    match link.act_in(&session, &Action::Undo(request)).await {
        Ok(observation) if json => print_json(&observation)?,
        Ok(Observation::Undone(undone)) => print_undone(&link, undone).await?,
        Ok(other) => return Err(unexpected(&other)),
        Err(failure) => match failure.refusal() {
            Some(error) => bail!("{}\n{}", error.message, as_flags(&error.suggestion)),
            None => return Err(failure.into()),
        },
    }
    Ok(ExitCode::SUCCESS)
}

/// The server, the session to ask, and the paths as that session knows them.
async fn reach(dirs: Dirs, selection: &Selection) -> Result<(Link, String, Vec<String>)> {
    let here = workspace::current_dir()?;
    let workspace = Workspace::around(&here, &dirs)?;
    let (link, request) = (Link::open(dirs).await?, &workspace.run_session());
    // An id can also be from another workspace, for as long as its session lives.
    if let Some(id) = selection.id.as_ref().or(selection.since.as_ref()) {
        let record = link.record(id).await?;
        let session = link.session(&record.session_id).await;
        if let Ok(session) = session
            && (session.runner.is_some() || Some(&session.workspace) != request.workspace.as_ref())
        {
            let paths = selection.paths.iter().map(|path| path.to_string_lossy().into_owned());
            return Ok((link, session.session_id, paths.collect()));
        }
    }
    if let Workspace::Scratch { reason, .. } = &workspace {
        bail!("{reason}, so no changes are tracked here; go to the project's directory");
    }
    let session = link.create_session(request).await?;
    let paths = selection.paths.iter().map(|path| here.join(path).to_string_lossy().into_owned());
    Ok((link, session.session_id, paths.collect()))
}

fn print_list(list: ChangeList, with_diffs: bool) -> Result<()> {
    if with_diffs {
        let diffs = list.files.iter().filter_map(|file| file.diff.as_deref());
        diffs
            .flat_map(|diff| diff.split_terminator('\n'))
            .try_for_each(|line| print(&(diff_line(line) + "\n")))?;
    } else if !list.files.is_empty() {
        let rows = list.files.iter().map(|file| {
            let label = file.shared.map(|shared| format!(" ({shared})")).unwrap_or_default();
            let undoable =
                file.reason.as_ref().map_or("yes".into(), |reason| format!("no: {reason}"));
            [
                file.change.to_string(),
                file.path.clone(),
                file.changed_by.join(",") + &label,
                undoable,
            ]
        });
        print_listing(["CHANGE", "PATH", "BY", "UNDOABLE"], rows)?;
    }
    if list.files.is_empty() && list.not_undoable.is_empty() {
        notice("no file changed");
    }
    print_notes("not undoable", &list.not_undoable, list.message.as_deref());
    Ok(())
}

/// A patch needs its tabs and carriage returns, but a terminal must not be given a file's escape sequences.
fn diff_line(line: &str) -> String {
    match std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        true => line.split('\t').map(escaped).collect::<Vec<_>>().join("\t"),
        false => line.to_owned(),
    }
}

async fn print_undone(link: &Link, undone: Undone) -> Result<()> {
    if !undone.files.is_empty() {
        for id in &undone.undid {
            let label = link.record(id).await.map(|record| {
                let named =
                    ["command", "executable", "op", "path"].map(|field| record.request.get(field));
                let text = named.into_iter().flatten().find_map(|value| value.as_str());
                format!(": {} {}", record.action, brief(text.unwrap_or_default()))
            });
            print(
                &(escaped(format!("undid {id}{}", label.unwrap_or_default()).trim_end()) + "\n"),
            )?;
        }
        print_table(
            undone.files.iter().map(|file| [format!("  {}", file.change), file.path.clone()]),
        )?;
        let unlisted = undone.files_total - undone.files.len() as u64;
        if unlisted > 0 {
            print(&format!("  and {unlisted} more\n"))?;
        }
        print(&format!("to take this back: runward undo {}\n", undone.action_id))?;
    }
    print_notes("not restored", &undone.not_restored, undone.message.as_deref());
    Ok(())
}

fn print_notes(heading: &str, paths: &[UncoveredPath], message: Option<&str>) {
    for UncoveredPath { path, reason } in paths {
        notice(format_args!("{heading}: {} ({reason})", escaped(path)));
    }
    message.into_iter().for_each(|message| notice(as_flags(message)));
}

/// The server's advice names the fields of a request.
fn as_flags(advice: &str) -> String {
    let flags =
        [("`include_shared`", "--include-shared"), ("`paths`", "--path"), ("`since`", "--since")];
    flags.into_iter().fold(advice.to_owned(), |advice, (field, flag)| advice.replace(field, flag))
}
