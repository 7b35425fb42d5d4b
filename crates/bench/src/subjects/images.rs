//! A new session from an image or a snapshot, of two sizes, and very many forks at once.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::peers::{bubblewrap, crun};
use crate::report::{Aim, Quantity, Row};
use crate::rig::{Bare, Client, Host, Rig, Server, processes};
use crate::sampling::interleave;

const START_AIM: Aim = Aim::millis(30);

/// Writes `$1/image.tar` as `docker save` would, from `$1/root`: the host's bash, and `$2` MB in files of 100 KB.
const MAKE_IMAGE: &str = r#"
set -e; mkdir -p "$1"/root/{bin,app,dev,proc,tmp}; cd "$1"
cp "$BASH" root/bin/bash; cp --parents $(ldd "$BASH" | grep -o '/[^ ]*') root
head -c "$2"000000 /dev/urandom | split -a 4 -b 100000 - root/app/
tar -C root -cf layer.tar .
printf '{"config": {"WorkingDir": "/app"}, "rootfs": {"diff_ids": ["sha256:%s"]}}' $(sha256sum <layer.tar | cut -c-64) >config.json
echo '[{"Config": "config.json", "Layers": ["layer.tar"]}]' >manifest.json
tar --remove-files -cf image.tar manifest.json config.json layer.tar
"#;

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = Host::new(rig)?;
    let server = host.serve()?;
    let (bare, mut rows) = (Bare::like_jobs_of(&server)?, Vec::new());
    let mut fork = Value::Null;
    for megabytes in rig.scale([100, 1000], [1, 2]) {
        let directory = host.workspace().join(megabytes.to_string());
        let made = bare
            .command(&bare.bash)
            .args(["-c", MAKE_IMAGE, "bash"])
            .arg(&directory)
            .arg(megabytes.to_string())
            .status()?;
        ensure!(made.success(), "cannot make an image");
        let image = json!({"image": format!("docker-archive:{}/image.tar", directory.display())});
        let mut client = server.owner_client()?;
        client.enter_session_with(&image)?;
        client
            .run("run_shell", &json!({"command": "echo prepared >/marker; echo prepared >file"}))?;
        fork = json!({"snapshot": client.act("snapshots", &json!({}))?.text("snapshot_id")?});
        for (kind, fields) in [("an image", &image), ("a snapshot", &fork)] {
            let name =
                format!("A new session from {kind} of {megabytes} MB and its first `echo hi`, p50");
            rows.push(start(rig, &bare, &directory.join("root"), &name, (&mut client, fields))?);
        }
    }
    rows.extend(many(rig, &host, &server, &fork)?);
    Ok(rows)
}

fn start(
    rig: &Rig,
    bare: &Bare,
    root: &Path,
    name: &str,
    (client, fields): (&mut Client, &Value),
) -> Result<Row> {
    let mut ours = || {
        let took = client.enter_session_with(fields)? + client.echo()?;
        client.destroy_session().map(|()| took)
    };
    let (peer, mut theirs) = match crun::trial(rig, bare, root).and_then(|mut it| it().map(|_| it))
    {
        Ok(trial) => ("crun on the same root", Box::new(trial) as Box<dyn FnMut() -> _>),
        Err(_) => {
            ("bubblewrap on the same root", Box::new(bubblewrap::trial_in(rig, bare, root)?) as _)
        }
    };
    let [ours, theirs] = interleave(rig.scale(6, 2), rig.scale(10, 3), [&mut ours, &mut theirs])?;
    Ok(Row::new(name, ours.median()).floor(peer, theirs.median()).aim(START_AIM))
}

fn many(rig: &Rig, host: &Host<'_>, server: &Server<'_>, fork: &Value) -> Result<[Row; 2]> {
    let (count, mut client) = (rig.scale(500, 10), server.owner_client()?);
    let used = || {
        anyhow::Ok([
            processes::family_pss_bytes(server.pid())?,
            runward_os::tree_bytes(&host.state()),
        ])
    };
    let before = used()?;
    for _ in 0..count {
        client.enter_session_with(fork)?;
        client.echo()?;
    }
    let after = used()?;
    ensure!(
        processes::family(server.pid()).len() as u64 > count,
        "the forks' sandboxes have ended"
    );
    Ok([(0, "memory (PSS)", 3), (1, "disk", 1)].map(|(index, what, aim)| {
        let each = Quantity::Bytes(after[index].saturating_sub(before[index]) / count);
        Row::new(format!("{count} forks at once, {what} for each"), each).aim(Aim::mebibytes(aim))
    }))
}
