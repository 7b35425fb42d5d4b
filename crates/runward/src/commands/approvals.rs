//! `approve` and `deny`, and the same question put at a terminal.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use runward_protocol::person::question;
use runward_protocol::{Answer, Approval};

use crate::connect::{Failure, Link, Resend};
use crate::dirs::Dirs;
use crate::platform::Terminal;
use crate::terminal::{escaped, notice, print, print_json, stderr_line};

#[derive(clap::Args)]
pub struct ApproveArgs {
    /// The approval [default: list those that wait]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: Option<String>,
    /// Say yes for the rest of its session, and not just once
    #[arg(long, requires = "id")]
    session: bool,
    /// Say yes for its workspace, across sessions and restarts
    #[arg(long, requires = "id", conflicts_with = "session")]
    project: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct DenyArgs {
    /// The approval
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn approve(dirs: Dirs, args: ApproveArgs) -> Result<ExitCode> {
    let link = Link::open(dirs).await?;
    if let Some(id) = args.id {
        let decision = match (args.session, args.project) {
            (true, _) => Answer::Session,
            (_, true) => Answer::Project,
            _ => Answer::Once,
        };
        return decide(&link, &id, decision, args.json).await;
    }
    let list = link.call(Resend::Safe, |client| async move { client.approvals().await }).await?;
    if args.json {
        print_json(&list)?;
    } else if list.approvals.is_empty() {
        notice("nothing waits for approval");
    } else {
        print(&list.approvals.iter().map(question).collect::<Vec<_>>().join("\n"))?;
        notice("answer with `runward approve ID [--session | --project]` or `runward deny ID`");
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn deny(dirs: Dirs, args: DenyArgs) -> Result<ExitCode> {
    decide(&Link::open(dirs).await?, &args.id, Answer::Deny, args.json).await
}

async fn decide(link: &Link, id: &str, decision: Answer, json: bool) -> Result<ExitCode> {
    let approval = answer(link, id, decision).await?;
    if json {
        print_json(&approval)?;
    } else {
        print(&question(&approval))?;
        let sequel = if approval.is_opening() { "" } else { "; it runs when it is sent again" };
        notice(match decision {
            Answer::Once => format!("approved once{sequel}"),
            Answer::Session => format!("approved for the session{sequel}"),
            Answer::Project => format!("approved for the project{sequel}"),
            Answer::Deny => "denied".into(),
        });
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn find(link: &Link, id: &str) -> Result<Approval, Failure> {
    link.call(Resend::Safe, |client| async move { client.approval(id).await }).await
}

pub async fn answer(link: &Link, id: &str, decision: Answer) -> Result<Approval, Failure> {
    link.call(Resend::Safe, |client| async move { client.answer(id, decision).await }).await
}

/// Asks the user and passes on the answer. `None` leaves the approval waiting: there is no terminal, or no answer.
pub async fn ask_at_terminal(link: &Link, id: &str) -> Result<Option<Answer>> {
    let Some(terminal) = Terminal::open() else { return Ok(None) };
    let approval = find(link, id).await?;
    if approval.answer.is_some() || !approval.is_worth_a_prompt() {
        return Ok(approval.answer);
    }
    let (text, withdrawn) = (question(&approval), Arc::new(AtomicBool::new(false)));
    let _withdrawal = Withdrawal(Arc::clone(&withdrawn));
    let seen = Arc::clone(&withdrawn);
    let mut typed = tokio::task::spawn_blocking(move || prompt(terminal, &text, &seen));
    let decision = tokio::select! {
        typed = &mut typed => typed??,
        Some(decision) = answered_elsewhere(link, id) => {
            withdrawn.store(true, Ordering::Relaxed);
            stderr_line("");
            notice(format_args!("answered elsewhere{}", Terminal::AFTER_WITHDRAWAL));
            typed.await??;
            return Ok(Some(decision));
        }
    };
    if let Some(decision) = decision {
        answer(link, id, decision).await?;
    }
    Ok(decision)
}

/// Ends the prompt when its future is dropped.
struct Withdrawal(Arc<AtomicBool>);

impl Drop for Withdrawal {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// In the console, or by `runward approve`. `None` if that can no longer be found out.
async fn answered_elsewhere(link: &Link, id: &str) -> Option<Answer> {
    loop {
        let waited = link.call(Resend::Safe, |client| async move { client.await_answer(id).await });
        if let Some(decision) = waited.await.ok()?.answer {
            return Some(decision);
        }
        // A server that is shutting down ends every wait at once.
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
}

/// Why an action that needs approval did not run, and what to do.
pub fn unanswered(failure: &Failure, id: &str) -> anyhow::Error {
    let reason = failure.refusal().map_or_else(String::new, |error| escaped(&error.message));
    anyhow::anyhow!(
        "approval_required: {reason}\nNothing ran. Allow it with `runward approve {id}`, then try again."
    )
}

fn prompt(
    terminal: Terminal,
    question: &str,
    withdrawn: &AtomicBool,
) -> io::Result<Option<Answer>> {
    let choices =
        "Allow it? [y] once, [s] for the session, [p] for the project, [d] deny, [N] not now: ";
    let line =
        terminal.ask(&format!("{question}{choices}"), || withdrawn.load(Ordering::Relaxed))?;
    Ok(match line.trim().to_lowercase().as_str() {
        "y" | "yes" | "once" => Some(Answer::Once),
        "s" | "session" => Some(Answer::Session),
        "p" | "project" => Some(Answer::Project),
        "d" | "deny" => Some(Answer::Deny),
        _ => None,
    })
}
