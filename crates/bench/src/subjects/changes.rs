//! What tracking changes costs: each command, the first copy, a later start, real tools, and the store.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::report::{Aim, Quantity, Row};
use crate::rig::{Bare, Client, Host, Rig, Server};
use crate::sampling::interleave;
use crate::{fixtures, peers};

const GIT_AIM: Aim = Aim::RatioAtMost(2.0);
const TOOL_AIM: Aim = Aim::RatioAtMost(1.1);
const STORE_AIM: Aim = Aim::RatioAtMost(1.5);
const EDITED_BYTES: usize = 2000;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for files in rig.scale([5000, 50_000], [200, 1000]) {
        rows.extend(in_workspace_of(rig, files)?);
    }
    rows.push(store_growth(rig)?);
    Ok(rows)
}

fn in_workspace_of(rig: &Rig, files: usize) -> Result<Vec<Row>> {
    let (toolchain, cargo_build) = fixtures::cargo_build()?;
    let npm_project = peers::installed(rig, "npm-project");
    let writable = json!(npm_project.iter().collect::<Vec<_>>());
    let sandbox = format!("[sandbox]\nread = [{}]\nwrite = {writable}", json!(toolchain));
    let [untracked, tracked] = [false, true].map(|is_tracked| {
        Host::configured(rig, &format!("track_changes = {is_tracked}\n{sandbox}"))
    });
    let hosts = [untracked?, tracked?];
    for workspace in hosts.each_ref().map(Host::workspace) {
        fixtures::write_project(&workspace, files)?;
        fixtures::write_crate(&workspace, rig.scale(20, 2))?;
        fs::write(workspace.join(".gitignore"), "/target\n/node_modules\n")?;
        if let Ok(project) = &npm_project {
            for name in ["package.json", "package-lock.json"] {
                fs::copy(project.join(name), workspace.join(name))?;
            }
        }
    }
    let untracked = hosts[0].serve()?;
    let mut bare = Bare::like_jobs_of(&untracked)?;
    bare.run("git init -q")?;
    bare.directory = hosts[1].workspace();

    let mut rows = starts(rig, &hosts[1], &bare, files)?;
    let servers = [&untracked, &hosts[1].serve()?];
    rows.extend(commands(rig, servers, files)?);
    rows.push(tool(
        rig,
        servers,
        &format!("{files} files, a small `cargo build` from clean"),
        &cargo_build,
        "target",
    )?);
    let name = format!("{files} files, `npm install` from its cache");
    rows.push(match npm_project {
        Ok(project) => {
            let cache = fixtures::quoted(&project.join("cache").to_string_lossy());
            let line = format!("npm install --offline --cache {cache} --no-audit --no-fund --ignore-scripts --silent");
            tool(rig, servers, &name, &line, "node_modules")?
        }
        Err(reason) => Row::new(name, Duration::ZERO).missing_peer("npm project", &reason).aim(TOOL_AIM),
    });
    Ok(rows)
}

/// From asking for a session to the result of a first command that can be undone, less what both take with no tracking.
fn starts(rig: &Rig, host: &Host, bare: &Bare, files: usize) -> Result<Vec<Row>> {
    let start = |track_changes: bool| {
        // The file is the last to be copied.
        fs::write(host.workspace().join("zz"), "")?;
        let server = host.serve_from_home()?;
        let mut owner = server.owner_client()?;
        let fields = json!({"workspace": host.workspace(), "track_changes": track_changes});
        let took = owner.enter_session_with(&fields)?;
        let reply = owner.run("run_shell", &json!({"command": "echo >>zz"}))?;
        let is_covered = reply.body["changes_total"] == 1 && reply.body["not_undoable"].is_null();
        ensure!(is_covered == track_changes, "a first command gave {}", reply.body);
        owner.destroy_session()?;
        Ok(took + reply.took)
    };
    let mut first_copy = || {
        let _ = fs::remove_dir_all(host.stores());
        bare.run("sync").and_then(|_| start(true))
    };
    let mut git_add = || {
        bare.run("rm -rf .git && git init -q && sync")?;
        Ok(bare.run("git add -A")?.1)
    };
    let [added, copied] = interleave(rig.scale(3, 1), 1, [&mut git_add, &mut first_copy])?;
    bare.run(
        "git -c user.name=b -c user.email=b@example.com -c gc.auto=0 commit -qm first && sync",
    )?;
    let [status, untracked, later] = interleave(
        rig.scale(9, 1),
        1,
        [&mut || Ok(bare.run("git status")?.1), &mut || start(false), &mut || start(true)],
    )?;
    let rows = [
        ("the first copy", copied, "fresh `git add -A`", added),
        ("a later session's start, on a new server", later, "`git status`", status),
    ];
    let rows = rows.map(|(what, figure, peer, floor)| {
        let figure = figure.median().saturating_sub(untracked.median());
        Row::new(format!("{files} files, {what}, p50"), figure)
            .floor(peer, floor.median())
            .aim(GIT_AIM)
    });
    Ok(rows.into())
}

fn commands(rig: &Rig, [untracked, tracked]: [&Server; 2], files: usize) -> Result<[Row; 2]> {
    let change = |client: &mut Client, is_tracked: bool| {
        let reply =
            client.run("run_shell", &json!({"command": "echo more >>project/0/0/0.txt"}))?;
        ensure!((reply.body["changes_total"] == 1) == is_tracked, "a command gave {}", reply.body);
        Ok(reply.took)
    };
    let [mut quiet_off, mut quiet_on, mut off, mut on] =
        [untracked.client()?, tracked.client()?, untracked.client()?, tracked.client()?];
    let [quiet_off, quiet_on, off, on] = interleave(
        rig.scale(40, 2),
        rig.scale(15, 5),
        [
            &mut || quiet_off.echo(),
            &mut || quiet_on.echo(),
            &mut || change(&mut off, false),
            &mut || change(&mut on, true),
        ],
    )?;
    let rows = [("nothing", quiet_off, quiet_on, 300), ("a file", off, on, 5000)];
    Ok(rows.map(|(what, floor, figure, aim_micros)| {
        let name =
            format!("{files} files, what tracking adds to a command that changes {what}, p50");
        Row::new(name, figure.median().saturating_sub(floor.median()))
            .aim(Aim::AtMost(Duration::from_micros(aim_micros).into()))
    }))
}

/// `line` makes the directory `output`. The next command is timed too, since it waits for what tracking has left to do.
fn tool(
    rig: &Rig,
    [untracked, tracked]: [&Server; 2],
    name: &str,
    line: &str,
    output: &str,
) -> Result<Row> {
    let trial = |server: &Server| {
        let mut client = server.client()?;
        let took = client.run("run_shell", &json!({"command": line, "wait_secs": 300}))?.took
            + client.echo()?;
        fs::remove_dir_all(server.host.workspace().join(output))?;
        server.client()?.echo().map(|_| took)
    };
    let [floor, figure] =
        interleave(rig.scale(7, 1), 1, [&mut || trial(untracked), &mut || trial(tracked)])?;
    Ok(Row::new(format!("{name}, p50"), figure.median())
        .floor("not tracked", floor.median())
        .aim(TOOL_AIM))
}

fn store_growth(rig: &Rig) -> Result<Row> {
    let (host, edits) = (Host::new(rig)?, rig.scale(1000, 100));
    let text = &fixtures::log_text(EDITED_BYTES)[..EDITED_BYTES - 8];
    (0..10).try_for_each(|file| {
        fs::write(host.workspace().join(file.to_string()), format!("0000000\n{text}"))
    })?;
    let server = host.serve()?;
    let mut client = server.client()?;
    client.echo()?;
    let before = runward_os::tree_bytes(&host.stores());
    for edit in 1..=edits {
        let line = format!("sed -i '1s/.*/{edit:07}/' {}", edit % 10);
        ensure!(client.run("run_shell", &json!({"command": line}))?.body["changes_total"] == 1);
    }
    let growth = runward_os::tree_bytes(&host.stores()).saturating_sub(before);
    Ok(Row::new(
        format!("The store's growth after {edits} edits of files of {EDITED_BYTES} bytes"),
        Quantity::Bytes(growth),
    )
    .floor("their size", Quantity::Bytes((edits * EDITED_BYTES) as u64))
    .aim(STORE_AIM))
}
