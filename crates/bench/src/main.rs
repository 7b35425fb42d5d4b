//! Measures the real `runward` binary from outside, and prints each figure beside its floor from the same run.

mod machine;
mod report;
mod rig;
mod sampling;
mod subjects;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

use crate::rig::Rig;
use crate::subjects::Subject;

/// Prints a Markdown table. A missed aim is a result; only a wrong reply or a failure makes the exit non-zero.
///
/// Servers keep their state under TMPDIR, so that chooses the file system.
#[derive(Parser)]
pub struct Options {
    /// What to measure [default: everything]
    #[arg(value_enum, value_name = "NAME")]
    subjects: Vec<Subject>,
    /// The runward to measure [default: the one beside this program]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// One more argument for `runward serve`; may be repeated
    #[arg(long = "serve-arg", value_name = "ARG", allow_hyphen_values = true)]
    serve_args: Vec<String>,
    /// How many finished jobs `history` fills a server with [default: 100000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1000..))]
    jobs: Option<u32>,
    /// Small counts, to see that the benchmark works
    #[arg(long)]
    quick: bool,
}

fn main() -> Result<()> {
    let rig = Rig::new(Options::parse())?;
    let options = &rig.options;
    let mut heading = machine::describe(rig.directory())?;
    if !options.serve_args.is_empty() {
        heading += &format!(" Served with `{}`.", options.serve_args.join(" "));
    }
    if options.quick {
        heading += " A quick run: too few samples to quote.";
    }
    report::print_head(&heading)?;
    let chosen = match options.subjects.as_slice() {
        [] => clap::ValueEnum::value_variants(),
        named => named,
    };
    for subject in chosen {
        let rows = subject.measure(&rig).with_context(|| format!("cannot measure {subject}"))?;
        report::print_rows(&rows)?;
    }
    Ok(())
}
