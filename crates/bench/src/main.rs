//! Measures the real `runward` binary from outside, and prints each figure beside its floor from the same run.
//!
//! A floor is the cost of the same work without runward, such as starting bash directly. Nothing here links to
//! runward's crates: the `rig` starts servers in throw-away directories and calls them as a client would.
//!
//! Each file in `subjects` is one measurement, with its own servers. `sampling` has runward take turns with the floor
//! or with one of the `peers`, which are other programs that do the same job, so that the machine's drift affects all
//! alike. Leftover processes are killed before the next subject starts.
//!
//! `report` prints the figures and their aims as a Markdown table. A missed aim is a result; only a wrong reply or a
//! failed measurement makes the exit code non-zero.

mod fixtures;
mod machine;
mod peers;
mod report;
mod rig;
mod sampling;
mod subjects;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::rig::{Host, Rig, processes};
use crate::subjects::Subject;

/// Prints a Markdown table. A missed aim is a result; only a wrong reply or a failure makes the exit non-zero.
///
/// Servers keep their state under TMPDIR, so that chooses the file system; `sessions` and the many runners use
/// /dev/shm. Figures of PSS need root, or a run under `unshare -Ur`.
#[derive(Parser)]
pub struct Options {
    /// What to measure [default: everything but `history`]
    #[arg(value_enum, value_name = "NAME")]
    subjects: Vec<Subject>,
    /// The runward to measure [default: the one that scripts/bench builds]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Where scripts/bench has put the peers
    #[arg(
        long,
        value_name = "DIR",
        env = "RUNWARD_BENCH_PEERS",
        default_value = "target/tools/peers"
    )]
    peers: PathBuf,
    /// One more argument for `runward serve`; may be repeated
    #[arg(long = "serve-arg", value_name = "ARG", allow_hyphen_values = true)]
    serve_args: Vec<String>,
    /// How many finished jobs `history` fills a server with [default: 100000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1000..))]
    jobs: Option<u32>,
    /// Small counts, to see that the benchmark works
    #[arg(long)]
    quick: bool,
    /// Say on stderr how long each measurement took
    #[arg(long)]
    timings: bool,
}

fn main() -> Result<()> {
    let rig = Rig::new(Options::parse())?;
    let options = &rig.options;
    let mut heading = machine::describe(rig.directory())?;
    heading += &format!(" Sandbox level `{}`.", Host::new(&rig)?.serve()?.sandbox);
    if !options.serve_args.is_empty() {
        heading += &format!(" Served with `{}`.", options.serve_args.join(" "));
    }
    if options.quick {
        heading += " A quick run: too few samples to quote.";
    }
    report::print_head(&heading)?;
    let mut chosen = options.subjects.clone();
    if chosen.is_empty() {
        chosen.extend(Subject::value_variants().iter().filter(|&&it| it != Subject::History));
    }
    let mut failures = 0;
    for subject in chosen {
        let began = Instant::now();
        let outcome = subject.measure(&rig);
        // What one subject leaves behind must not weigh on the next.
        processes::kill_descendants();
        rig::check_interrupt()?;
        match outcome {
            Ok(rows) => report::print_rows(&rows)?,
            Err(error) => {
                failures += 1;
                report::print_failure(&subject.to_string())?;
                eprintln!("cannot measure {subject}: {error:#}");
            }
        }
        if options.timings {
            eprintln!("{subject} took {:.1?}", began.elapsed());
        }
    }
    ensure!(failures == 0, "{failures} of the measurements failed");
    Ok(())
}
