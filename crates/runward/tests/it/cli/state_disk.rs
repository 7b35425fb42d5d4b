//! A state directory on a disk that is full, or that is particular about locks.

use std::process::{Command, Stdio};

use rustix::fs::OFlags;

use super::user::{Running, User, finish};
use crate::harness::{RUNWARD, wait_until};

/// Starts a job that leaves a process, and returns its id.
fn start_survivor(user: &User) -> String {
    user.run("sleep 300 &").success();
    user.newest_job_id()
}

#[test]
fn a_job_is_stopped_when_no_server_can_start() {
    let user = User::new();
    let [first, second] = [(); 2].map(|()| start_survivor(&user));
    user.cli(&["shutdown"]).success();
    user.configure("not toml");
    user.cli(&["jobs"]).exits(1, &first);
    user.cli(&["stop", "job_unknown"]).exits(1, &second);
    assert_eq!(user.cli(&["stop", &first]).success(), format!("{first} completed\n"));
    assert_eq!(user.count("sleep 300"), 1);
    assert_eq!(user.json(&["stop", &second])["job_id"], second);
    assert_eq!(format!("{:?}", user.processes()), "[]");
}

#[test]
fn a_shutdown_stops_jobs_when_no_server_is_running() {
    let user = User::new();
    start_survivor(&user);
    user.cli(&["shutdown"]).success();
    assert_eq!(user.count("sleep 300"), 1);
    user.cli(&["shutdown", "--stop-jobs"]).success();
    assert_eq!(format!("{:?}", user.processes()), "[]");
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk: scripts/test-with-tools"]
fn on_a_full_disk_a_job_is_stopped_and_no_try_leaves_a_process() {
    let user = User::new();
    let mount = r#"mkdir "$RUNWARD_STATE_DIR" && mount -t tmpfs -o size=8m none "$RUNWARD_STATE_DIR" && echo up && read"#;
    let mut mounter = Running::spawn(user.program("unshare").args(["-Urm", "bash", "-c", mount]));
    assert_eq!(mounter.line(), "up");
    let pid = mounter.child.id().to_string();
    let inside = |args: &[&str]| -> Command {
        let mut command = user.program("nsenter");
        command
            .args(["-U", "-m", "--wd", "--preserve-credentials", "-t", &pid, RUNWARD])
            .args(args);
        command
    };
    let runward = |args: &[&str]| finish(&mut inside(args));
    let mut run =
        Running::spawn_with(&mut inside(&["run", "-c", "echo up; sleep 300"]), Stdio::null());
    assert_eq!(run.line(), "up");
    drop(run);
    let jobs: serde_json::Value =
        serde_json::from_str(&runward(&["jobs", "--json"]).success()).unwrap();
    let job = jobs["jobs"][0]["job_id"].as_str().unwrap();
    runward(&["shutdown"]).success();
    let state = format!("/proc/{pid}/root{}", user.state.display());
    // A starting server empties this file, which would give it room.
    std::fs::write(format!("{state}/journal.redo"), "").unwrap();
    let filler = format!("{state}/filler");
    assert!(std::fs::write(&filler, vec![0; 9 << 20]).is_err());

    runward(&["jobs"]).exits(1, job);
    assert_eq!(user.supervisors().len(), 1);
    assert_eq!(runward(&["stop", job]).success(), format!("{job} stopped\n"));
    wait_until("only the mounter to be left", || user.processes().len() == 1);

    std::fs::remove_file(filler).unwrap();
    wait_until("the next server to record it", || {
        runward(&["jobs", "--state", "stopped"]).success().contains(job)
    });
}

/// NFS refuses the others.
#[test]
fn every_exclusive_lock_is_on_a_file_that_is_open_for_writing() {
    let user = User::new();
    user.configure("[sandbox]\nlevel = 'none'");
    user.run("true").success();
    let mut locks = 0;
    for process in user.processes() {
        let open = std::fs::read_dir(format!("/proc/{}/fdinfo", process.pid)).unwrap().flatten();
        let infos = open.filter_map(|entry| std::fs::read_to_string(entry.path()).ok());
        for info in infos.filter(|info| info.contains("FLOCK") && info.contains("WRITE")) {
            let flags = info.lines().find_map(|line| line.strip_prefix("flags:")).unwrap();
            let flags = OFlags::from_bits_retain(u32::from_str_radix(flags.trim(), 8).unwrap());
            assert_ne!(flags & OFlags::RWMODE, OFlags::RDONLY, "{process:?}: {info}");
            locks += 1;
        }
    }
    assert!(locks >= 3, "the server has two, and the supervisor one");
}
