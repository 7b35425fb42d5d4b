//! A command that prints as fast as it can.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::report::{Aim, MIB, Quantity, Row};
use crate::rig::processes::family_pss_bytes;
use crate::rig::{Bare, Host, Rig, Server};
use crate::sampling::{Samples, interleave};

const MEMORY_AIM: Aim = Aim::mebibytes(32);
const SPEED_AIM: Aim = Aim::RatioAtLeast(0.5);
const SAMPLE_INTERVAL: Duration = Duration::from_millis(2);
/// 64 bytes, so that a whole number of them make a mebibyte.
const LINE: &str = "a line of ordinary text, such as a talkative build might print.\n";

struct Flood {
    command: String,
    bytes: u64,
}

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let bare = Bare::like_jobs_of(&server)?;
    let mebibytes = rig.scale(1024, 64);
    // `cat` of a cached file outruns `yes | head`, which would be the limit on both sides and hide the difference.
    fs::write(host.workspace().join("block"), LINE.repeat(MIB as usize / LINE.len()))?;
    let flood = Flood {
        command: format!("cat{}", " block".repeat(mebibytes)),
        bytes: mebibytes as u64 * MIB,
    };

    // By itself because sampling slows it, and first because an allocator keeps what an earlier flood made it take.
    let extra = flood.extra_memory(&server)?;
    let [floor, served] = interleave(
        rig.scale(5, 1),
        1,
        [&mut || flood.pipe_into_file(&bare, &host), &mut || flood.run_as_job(&server)],
    )?;
    let speed =
        |runs: Samples| Quantity::BytesPerSecond(flood.bytes as f64 / runs.median().as_secs_f64());
    let name = format!("{} of output", Quantity::Bytes(flood.bytes));
    Ok(vec![
        Row::new(format!("{name}, peak extra memory (PSS) of all our processes"), extra)
            .aim(MEMORY_AIM),
        Row::new(format!("{name}, speed"), speed(served))
            .floor("pipe into a file", speed(floor))
            .aim(SPEED_AIM),
    ])
}

impl Flood {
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

    fn pipe_into_file(&self, bare: &Bare, host: &Host) -> Result<Duration> {
        let (_, took) = bare.run(&format!("{} | cat >copy", self.command))?;
        let copy = host.workspace().join("copy");
        ensure!(fs::metadata(&copy)?.len() == self.bytes, "the pipe lost output");
        // At once, so that writing it back does not slow the next trial.
        fs::remove_file(copy)?;
        Ok(took)
    }

    /// Over a server whose supervisor is already running.
    fn extra_memory(&self, server: &Server) -> Result<Quantity> {
        let before = family_pss_bytes(server.pid())?;
        std::thread::scope(|scope| {
            let job = scope.spawn(|| self.run_as_job(server));
            let mut peak = before;
            while !job.is_finished() {
                std::thread::sleep(SAMPLE_INTERVAL);
                peak = peak.max(family_pss_bytes(server.pid())?);
            }
            job.join().expect("a client does not panic")?;
            Ok(Quantity::Bytes(peak - before))
        })
    }
}
