//! `images`, `images pull` and `images prune`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use runward_images::Source;
use runward_protocol::{ImageInfo, ImagePull, PullImage};

use crate::connect::{Link, Resend};
use crate::dirs::Dirs;
use crate::terminal::{age, notice, print_json, print_listing};
use crate::workspace::current_dir;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// This runner's images, in place of this machine's
    #[arg(long, global = true, value_name = "NAME")]
    runner: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the images that are unpacked, which is the default
    List,
    /// Fetch an image, or what its tag now stands for
    Pull {
        /// A registry's reference, oci:DIR[:TAG] or docker-archive:FILE
        #[arg(value_name = "REF")]
        image: String,
    },
    /// Remove the images that no session and no snapshot needs
    Prune,
}

pub async fn main(dirs: Dirs, Args { command, runner, json }: Args) -> Result<ExitCode> {
    let (link, on) = (Link::open(dirs).await?, runner.as_deref());
    let list = match command.unwrap_or(Command::List) {
        Command::List => {
            link.call(Resend::Safe, |client| async move { client.images(on).await }).await?
        }
        Command::Prune => {
            link.call(Resend::Safe, |client| async move { client.prune_images(on).await }).await?
        }
        Command::Pull { image } => {
            let request = &PullImage {
                image: Source::absolute(&image, &current_dir()?),
                runner: runner.clone(),
            };
            let pull =
                link.call(Resend::Safe, |client| async move { client.pull_image(request).await });
            let images = vec![showing_progress(&link, on, &request.image, pull).await?];
            runward_protocol::ImageList { images, pulls: Vec::new() }
        }
    };
    if json {
        print_json(&list)?;
    } else {
        print_listing(["IMAGE", "SIZE", "PULLED", "NAMES"], list.images.into_iter().map(row))?;
        list.pulls.iter().for_each(|pull| notice(describe(pull)));
    }
    Ok(ExitCode::SUCCESS)
}

/// Says how far the pull of `image` has got, for as long as `work` takes.
pub async fn showing_progress<T>(
    link: &Link,
    runner: Option<&str>,
    image: &str,
    work: impl Future<Output = T>,
) -> T {
    let watch = async {
        let (name, mut said) = (image.parse().map(|it: Source| it.to_string()).ok(), String::new());
        loop {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            let list = link.call(Resend::Safe, |client| async move { client.images(runner).await });
            let pulls = list.await.unwrap_or_default().pulls;
            let own = pulls.iter().find(|pull| Some(&pull.image) == name.as_ref());
            if let Some(line) = own.map(describe).filter(|line| *line != said) {
                notice(&line);
                said = line;
            }
        }
    };
    tokio::select! {
        done = work => done,
        never = watch => never,
    }
}

fn describe(
    ImagePull { image, total_bytes, downloaded_bytes, unpacked_bytes }: &ImagePull,
) -> String {
    let (step, done) = if downloaded_bytes < total_bytes {
        ("pulling", downloaded_bytes)
    } else {
        ("unpacking", unpacked_bytes)
    };
    format!("{step} {image}: {}% of {}", done * 100 / total_bytes.max(&1), megabytes(*total_bytes))
}

fn row(image: ImageInfo) -> [String; 4] {
    [
        image.image_id[..12].into(),
        megabytes(image.bytes),
        age(image.pulled_at_ms),
        image.names.join(" "),
    ]
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}
