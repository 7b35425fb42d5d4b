//! A command that prints as fast as it can.

use std::fs::File;
use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::fixtures::{self, LINE};
use crate::report::{Aim, MIB, Quantity, Row};
use crate::rig::{Bare, Host, Rig, Server, usage};
use crate::sampling::{Samples, interleave};

const MEMORY_AIM: Aim = Aim::mebibytes(32);
const SPEED_AIM: Aim = Aim::RatioAtLeast(0.5);

struct Flood<'a> {
    rig: &'a Rig,
    command: String,
    bytes: u64,
}

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let mebibytes = rig.scale(1024, 64);
    // `cat` of a cached file outruns `yes | head`, which would be the limit on both sides and hide the difference.
    let command = format!("cat{}", " block".repeat(mebibytes));
    let flood = Flood { rig, command, bytes: mebibytes as u64 * MIB };

    // By itself, because sampling slows the flood.
    let extra = flood.on_new_server("", Flood::extra_memory)?;
    // The default quota keeps only head and tail, which is less work for the disk than the floor's.
    let keep_all = format!("max_job_log_bytes = {}", 2 * flood.bytes);
    let [floor, under_quota, whole] = interleave(
        rig.scale(3, 1),
        1,
        [
            &mut || flood.on_new_server("", Flood::pipe_into_file),
            &mut || flood.on_new_server("", Flood::run_as_job),
            &mut || flood.on_new_server(&keep_all, Flood::run_as_job),
        ],
    )?;

    let name = format!("{} of output", Quantity::Bytes(flood.bytes));
    let speed =
        |runs: &Samples| Quantity::BytesPerSecond(flood.bytes as f64 / runs.median().as_secs_f64());
    let memory = Row::new(format!("{name}, peak extra memory (PSS) of all our processes"), extra);
    let mut rows = vec![memory.aim(MEMORY_AIM)];
    rows.extend([("default quota", under_quota), ("all kept", whole)].map(|(how, runs)| {
        Row::new(format!("{name}, {how}"), speed(&runs))
            .floor("pipe into a file", speed(&floor))
            .aim(SPEED_AIM)
    }));
    Ok(rows)
}

impl Flood<'_> {
    /// Each trial's files are removed at once, so that writing them back does not slow the next.
    fn on_new_server<T>(&self, config: &str, trial: fn(&Self, &Server) -> Result<T>) -> Result<T> {
        let host = Host::configured(self.rig, config)?;
        fixtures::write_lines(&host.workspace().join("block"), 1)?;
        let server = host.serve()?;
        server.client()?.echo()?;
        trial(self, &server)
    }

    fn run_as_job(&self, server: &Server) -> Result<Duration> {
        let fields = json!({"command": self.command, "wait_secs": 300});
        let reply = server.client()?.run("run_shell", &fields)?;
        let (counted, shown) = (&reply.body["stdout_bytes"], reply.text("stdout")?);
        ensure!(*counted == self.bytes, "the job printed {counted} of {} bytes", self.bytes);
        ensure!(
            reply.body["truncated"] == true && shown.starts_with(LINE) && shown.ends_with(LINE),
            "the reply is not the head and the tail of the output"
        );
        Ok(reply.took)
    }

    /// What any caller that keeps the output must do.
    fn pipe_into_file(&self, server: &Server) -> Result<Duration> {
        let (bare, began) = (Bare::like_jobs_of(server)?, Instant::now());
        let mut child =
            bare.command(&bare.bash).args(["-c", &self.command]).stdout(Stdio::piped()).spawn()?;
        let mut pipe = child.stdout.take().context("it has no stdout")?;
        let copied = io::copy(&mut pipe, &mut File::create(server.host.workspace().join("copy"))?)?;
        child.wait()?;
        let took = began.elapsed();
        ensure!(copied == self.bytes, "the pipe carried {copied} of {} bytes", self.bytes);
        Ok(took)
    }

    /// Over a server whose supervisor is already running.
    fn extra_memory(&self, server: &Server) -> Result<Quantity> {
        usage::peak_extra_pss(server.pid(), || self.run_as_job(server).map(drop))
    }
}
