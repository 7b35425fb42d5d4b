//! Small reads and edits of large files, which must not cost what the whole file would.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::fixtures::{self, LINE};
use crate::report::{Aim, MIB, Quantity, Row};
use crate::rig::{Bare, Client, Host, Rig, processes};
use crate::sampling::interleave;

const TIME_AIM: Aim = Aim::millis(50);
const MEMORY_AIM: Aim = Aim::mebibytes(64);
const LINES_READ: usize = 100;
const EDITED_BYTES: usize = 10_000_000;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let mebibytes = rig.scale(1024, 64);
    fixtures::write_lines(&host.workspace().join("large"), mebibytes)?;
    let (mut rows, size) = (Vec::new(), mebibytes * MIB);
    let lines = size as usize / LINE.len();
    for (place, first) in [("start", 1), ("middle", lines / 2), ("end", lines + 1 - LINES_READ)] {
        let name =
            format!("`read_file`, {LINES_READ} lines at the {place} of {}", Quantity::Bytes(size));
        let [time, memory] = read(rig, &host, &name, first)?;
        rows.extend([time].into_iter().chain((place == "end").then_some(memory)));
    }
    rows.extend(edit(rig)?);
    Ok(rows)
}

fn read(rig: &Rig, host: &Host, name: &str, first: usize) -> Result<[Row; 2]> {
    let (expected, last) = (LINE.repeat(LINES_READ), first + LINES_READ - 1);
    let ours = |client: &mut Client| {
        let reply =
            client.act("read_file", &json!({"path": "large", "line_range": [first, last]}))?;
        ensure!(reply.text("content")? == expected, "read_file gave {}", reply.body);
        Ok(reply.took)
    };
    let sed =
        |bare: &Bare| bare.expect(&format!("sed -n '{first},{last}p; {last}q' large"), &expected);
    compare(rig, host, name, ours, sed)
}

fn edit(rig: &Rig) -> Result<[Row; 2]> {
    let host = Host::new(rig)?;
    let path = host.workspace().join("edited");
    let half = fixtures::log_text(EDITED_BYTES / 2);
    let [before, after] = ["off", "on"].map(|value| format!("{half}switch = {value}\n{half}"));
    fs::write(&path, &before)?;
    let check_and_undo = |took| {
        ensure!(fs::read(&path)? == after.as_bytes(), "the edit went wrong");
        fs::write(&path, &before)?;
        Ok(took)
    };
    let fields = json!({"path": "edited", "old_text": "switch = off", "new_text": "switch = on"});
    let ours = |client: &mut Client| check_and_undo(client.act("edit_file", &fields)?.took);
    let sed = |bare: &Bare| {
        check_and_undo(bare.expect("sed -i 's/switch = off/switch = on/' edited", "")?)
    };
    compare(rig, &host, "`edit_file`, one line of 10 MB", ours, sed)
}

/// On a new server, so that memory which earlier work left free hides nothing.
fn compare(
    rig: &Rig,
    host: &Host,
    name: &str,
    ours: impl Fn(&mut Client) -> Result<Duration>,
    sed: impl Fn(&Bare) -> Result<Duration>,
) -> Result<[Row; 2]> {
    let server = host.serve()?;
    let bare = Bare::like_jobs_of(&server)?;
    let mut client = server.client()?;
    processes::forget_peak_rss(server.pid())?;
    let before = processes::peak_rss_bytes(server.pid())?;
    let [floor, figure] =
        interleave(rig.scale(9, 2), 1, [&mut || sed(&bare), &mut || ours(&mut client)])?;
    let extra = processes::peak_rss_bytes(server.pid())?.saturating_sub(before);
    Ok([
        Row::new(format!("{name}, p50"), figure.median())
            .floor("`sed`", floor.median())
            .aim(TIME_AIM),
        Row::new(format!("{name}, server's peak extra memory (RSS)"), Quantity::Bytes(extra))
            .aim(MEMORY_AIM),
    ])
}
