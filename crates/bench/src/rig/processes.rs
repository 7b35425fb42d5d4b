//! What `/proc` says of the processes that the benchmark started.

use std::fs::{read_dir, read_to_string};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};

const KILL_TIMEOUT: Duration = Duration::from_secs(5);
const KILL_INTERVAL: Duration = Duration::from_millis(10);

struct Process {
    pid: Pid,
    parent: Pid,
    name: String,
}

impl Process {
    fn read(pid: Pid) -> Option<Self> {
        let stat = read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let parent = Pid::from_raw(rest.split_whitespace().nth(1)?.parse().ok()?)?;
        Some(Self { pid, parent, name: name.into() })
    }
}

fn descendants(root: Pid) -> Vec<Process> {
    let entries = read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    let mut others: Vec<_> = pids.filter_map(Process::read).collect();
    let (mut found, mut parents) = (Vec::new(), vec![root]);
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |process| process.parent == parent) {
            parents.push(child.pid);
            found.push(child);
        }
    }
    found
}

/// Supervisors outlive a server that dies. This keeps them our descendants, so that they can be told from other
/// people's.
pub fn adopt_orphans() -> Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

pub fn kill_descendants() {
    let began = Instant::now();
    while let left @ [_, ..] = &descendants(getpid())[..]
        && began.elapsed() < KILL_TIMEOUT
    {
        for process in left {
            let _ = kill_process(process.pid, Signal::KILL);
        }
        std::thread::sleep(KILL_INTERVAL);
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    }
}

pub fn rss_bytes(pid: Pid) -> Result<u64> {
    Ok(field(pid, "smaps_rollup", "Rss:")? << 10)
}

/// The most that it has held since `forget_peak_rss`.
pub fn peak_rss_bytes(pid: Pid) -> Result<u64> {
    Ok(field(pid, "status", "VmHWM:")? << 10)
}

pub fn forget_peak_rss(pid: Pid) -> Result<()> {
    std::fs::write(format!("/proc/{pid}/clear_refs"), "5").context("cannot reset the peak RSS")
}

/// A server with its supervisors, inits and reapers, but without the commands that they run.
pub fn family(server: Pid) -> Vec<Pid> {
    let helpers = descendants(server).into_iter().filter(|it| it.name.starts_with("runward"));
    helpers.map(|helper| helper.pid).chain([server]).collect()
}

pub fn family_pss_bytes(server: Pid) -> Result<u64> {
    let mut total = 0;
    for pid in family(server) {
        total += match field(pid, "smaps_rollup", "Pss:") {
            Ok(kibibytes) => kibibytes,
            Err(_) if pid != server && has_exited(pid) => 0,
            // Sandboxed helpers hide their memory from their own user.
            Err(error) => return Err(error.context("PSS needs root, or a run under `unshare -Ur`")),
        };
    }
    Ok(total << 10)
}

pub fn threads(pid: Pid) -> Result<u64> {
    field(pid, "status", "Threads:")
}

pub fn descriptors(pid: Pid) -> Result<u64> {
    Ok(read_dir(format!("/proc/{pid}/fd"))?.count() as u64)
}

/// A process that is on its way out has no memory to report.
fn has_exited(pid: Pid) -> bool {
    field(pid, "status", "VmRSS:").is_err()
}

fn field(pid: Pid, file: &str, label: &str) -> Result<u64> {
    let path = format!("/proc/{pid}/{file}");
    let text = read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    text.lines()
        .find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
        .with_context(|| format!("no {label} in {path}"))
}
