//! The embedded runtime, beside the programs that it stands in for.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::fixtures::{self, LINE};
use crate::peers::{beside, just_bash};
use crate::report::{Aim, MIB, Quantity, Row};
use crate::rig::{Bare, Host, Rig, Server, time_printing, usage};
use crate::sampling::interleave;

const SMALL_LINE: &str = "mkdir -p logs && echo started > logs/run.log && ls logs";
const SMALL_OUTPUT: &str = "run.log\n";
const SMALL_AIM: Aim = Aim::RatioAtMost(0.5);
const FILTERS: [&str; 5] =
    ["cat log", "grep ERROR log", "wc log", "head -n 200000 log", "sort log | uniq -c"];
const FILTER_AIM: Aim = Aim::RatioAtMost(2.0);
/// Far below the size of the file.
const HEAD_AIM: Aim = Aim::mebibytes(16);
const SCRIPT: &str = "console.log(1)";
const SCRIPT_AIM: Aim = Aim::RatioAtMost(0.2);

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let bare = Bare::like_jobs_of(&server)?;
    let mut rows = small_line(rig, &server, &bare)?;
    rows.push(script(rig, &server, &bare)?);
    rows.extend(filters(rig, &server, &bare)?);
    rows.extend(first_line(rig, &server, &bare)?);
    Ok(rows)
}

fn small_line(rig: &Rig, server: &Server, bare: &Bare) -> Result<Vec<Row>> {
    let mut client = server.client()?;
    let mut ours = || client.exec(SMALL_LINE, SMALL_OUTPUT);
    let (name, counts) = (format!("`exec` of `{SMALL_LINE}`, p50"), rig.scale((12, 25), (2, 10)));
    let bash = || bare.expect(SMALL_LINE, SMALL_OUTPUT);
    let library = just_bash::run(rig, bare, SMALL_LINE, SMALL_OUTPUT);
    Ok(vec![
        beside(&name, counts, &mut ours, "bare spawn", Ok(bash))?.aim(SMALL_AIM),
        beside(&name, counts, &mut ours, "just-bash, called in process", library)?,
    ])
}

fn script(rig: &Rig, server: &Server, bare: &Bare) -> Result<Row> {
    let mut client = server.client()?;
    let mut ours = || {
        let reply = client.run("exec", &json!({"source": SCRIPT}))?;
        ensure!(reply.text("stdout")? == "1\n", "`{SCRIPT}` gave {}", reply.body);
        Ok(reply.took)
    };
    let mut node = bare.command("node");
    // With this a newer Node loads its HTTP client at the start, which would pad the floor.
    node.args(["-e", SCRIPT]).env_remove("NODE_USE_ENV_PROXY");
    let theirs = || time_printing(&mut node, "1\n");
    let (name, counts) = (format!("`exec` of `{SCRIPT}`, p50"), rig.scale((8, 5), (2, 2)));
    Ok(beside(&name, counts, &mut ours, "Node", Ok(theirs))?.aim(SCRIPT_AIM))
}

fn filters(rig: &Rig, server: &Server, bare: &Bare) -> Result<Vec<Row>> {
    let megabytes = rig.scale(20, 2);
    fs::write(bare.directory.join("log"), fixtures::log_text(megabytes * 1_000_000))?;
    let out = bare.directory.join("out");
    // Removed each time, since some file systems flush a file that is overwritten.
    let take_output = || anyhow::Ok((fs::read(&out)?, fs::remove_file(&out)?).0);
    let mut client = server.client()?;
    let rows = FILTERS.iter().map(|filter| {
        let line = format!("{filter} > out");
        bare.expect(&line, "")?;
        let expected = take_output()?;
        let check = |took: Duration| {
            ensure!(take_output()? == expected, "`{filter}` differs from the system's");
            Ok(took)
        };
        let mut theirs = || check(bare.expect(&line, "")?);
        let mut ours = || check(client.exec(&line, "")?);
        let [floor, figure] = interleave(rig.scale(7, 1), 1, [&mut theirs, &mut ours])?;
        Ok(Row::new(format!("`exec` of `{line}` on {megabytes} MB, p50"), figure.median())
            .floor("GNU", floor.median())
            .aim(FILTER_AIM))
    });
    rows.collect()
}

fn first_line(rig: &Rig, server: &Server, bare: &Bare) -> Result<[Row; 2]> {
    let mebibytes = rig.scale(1024, 64);
    fixtures::write_lines(&bare.directory.join("large"), mebibytes)?;
    let (line, runs) = ("head -1 large", rig.scale(100, 10));
    let mut client = server.client()?;
    let mut ours = || client.exec(line, LINE);
    // One run can fall between two samples.
    let extra =
        usage::peak_extra_pss(server.pid(), || (0..runs).try_for_each(|_| ours().map(drop)))?;
    let [floor, figure] = interleave(runs / 10, 10, [&mut || bare.expect(line, LINE), &mut ours])?;
    let name = format!("`exec` of `head -1` on {}", Quantity::Bytes(mebibytes * MIB));
    Ok([
        Row::new(format!("{name}, p50"), figure.median()).floor("GNU", floor.median()),
        Row::new(format!("{name}, peak extra memory (PSS) of all our processes"), extra)
            .aim(HEAD_AIM),
    ])
}
