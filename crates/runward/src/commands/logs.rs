//! `logs`: prints a job's raw output.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use runward_client::Follow;

use crate::connect::{Link, Resend};
use crate::dirs::Dirs;
use crate::output::{Extent, ReaderGone, copy_both};

#[derive(clap::Args)]
pub struct Args {
    /// Go on until the last of the job's processes has gone
    #[arg(short, long)]
    follow: bool,
    /// The job
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: String,
}

pub async fn main(dirs: Dirs, args: Args) -> Result<ExitCode> {
    let link = Link::open(dirs).await?;
    let id = args.id.as_str();
    let extent = if args.follow {
        Extent::Live(Follow::UntilClosed)
    } else {
        let job = link.call(Resend::Safe, |client| async move { client.job_state(id).await });
        job.await.map(|job| Extent::Written([job.stdout_bytes, job.stderr_bytes]))?
    };
    match copy_both(&link, id, extent).await {
        Ok(0) => Ok(ExitCode::SUCCESS),
        Ok(_missing) => Ok(ExitCode::FAILURE),
        Err(error) if error.is::<ReaderGone>() => Ok(ReaderGone::EXIT_CODE.into()),
        Err(error) => Err(error),
    }
}
