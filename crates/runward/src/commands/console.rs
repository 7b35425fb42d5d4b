//! `console`: a signed-in browser tab.

use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use runward_protocol::CreateConsoleLink;

use crate::connect::{Link, Resend};
use crate::dirs::Dirs;
use crate::platform;
use crate::terminal::{notice, print};

/// An opener that has not failed by then is taken to be the browser itself.
const OPENER_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// Print the link, and open no browser
    #[arg(long)]
    print: bool,
    /// Use the server's address, for a browser that cannot find names under `localhost`
    #[arg(long)]
    by_address: bool,
}

pub async fn main(dirs: Dirs, args: Args) -> Result<ExitCode> {
    let page = dirs.state.join("console.html");
    let request = &CreateConsoleLink { by_address: args.by_address };
    let server = Link::open(dirs).await?;
    let link = server
        .call(Resend::Safe, |client| async move { client.console_link(request).await })
        .await?;
    if !args.print {
        match open(&page, &link.url).await {
            Ok(()) => {
                notice("opened the console; if no page shows, run `runward console --print`");
                return Ok(ExitCode::SUCCESS);
            }
            Err(error) => notice(format_args!("cannot open a browser: {error:#}")),
        }
    }
    print(&format!("{}\n", link.url))?;
    notice(format_args!("the link works once, within {} minutes", link.expires_in_secs / 60));
    Ok(ExitCode::SUCCESS)
}

/// By way of a private file, since any process can read another's arguments.
async fn open(page: &Path, url: &str) -> Result<()> {
    let chosen = std::env::var_os("BROWSER").filter(|program| !program.is_empty());
    let mut opener =
        chosen.map(Command::new).or_else(platform::opener).context("there is no display")?;
    let url = url.replace('&', "&amp;").replace('"', "&quot;");
    let html = format!("<!doctype html><meta http-equiv=refresh content=\"0;url={url}\">");
    let mut file = runward_os::private_file().write(true).create(true).truncate(true).open(page)?;
    file.write_all(html.as_bytes())?;
    drop(file);

    opener.arg(page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let name = opener.get_program().display().to_string();
    let mut child = platform::spawn_apart(&mut opener).context(name.clone())?;
    let exit = tokio::task::spawn_blocking(move || child.wait());
    if let Ok(status) = tokio::time::timeout(OPENER_TIMEOUT, exit).await {
        ensure!(status??.success(), "{name} failed");
    }
    Ok(())
}
