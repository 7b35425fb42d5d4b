//! The memory and CPU time that processes use while something goes on.

use std::collections::HashMap;
use std::fs::{read_dir, read_to_string};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::process::Pid;

use super::processes::family_pss_bytes;
use crate::report::Quantity;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(2);
const INTERRUPT_INTERVAL: Duration = Duration::from_millis(100);

/// How far the PSS of a server's family rises. Sampling slows the work, so do not time it as well.
pub fn peak_extra_pss(server: Pid, work: impl FnOnce() -> Result<()> + Send) -> Result<Quantity> {
    let before = family_pss_bytes(server)?;
    std::thread::scope(|scope| {
        let worker = scope.spawn(work);
        let mut peak = before;
        while !worker.is_finished() {
            std::thread::sleep(SAMPLE_INTERVAL);
            peak = peak.max(family_pss_bytes(server)?);
        }
        worker.join().expect("a client does not panic")?;
        Ok(Quantity::Bytes(peak - before))
    })
}

/// Leaves out threads that end meanwhile. A process's own total has them, but only in ticks of 10 ms.
pub fn cpu_time(pids: &[Pid], work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let before = nanoseconds_by_thread(pids)?;
    work()?;
    let after = nanoseconds_by_thread(pids)?.into_iter();
    let spent = after.map(|(thread, now)| now.saturating_sub(*before.get(&thread).unwrap_or(&0)));
    Ok(Duration::from_nanos(spent.sum()))
}

/// All that the processes' live threads have used so far.
pub fn total_cpu_time(pids: &[Pid]) -> Result<Duration> {
    Ok(Duration::from_nanos(nanoseconds_by_thread(pids)?.values().sum()))
}

pub fn idle_cpu(pids: &[Pid], period: Duration) -> Result<Quantity> {
    let spent = cpu_time(pids, || {
        let began = Instant::now();
        while let Some(left) = period.checked_sub(began.elapsed()) {
            super::check_interrupt()?;
            std::thread::sleep(left.min(INTERRUPT_INTERVAL));
        }
        Ok(())
    })?;
    Ok(Quantity::CpuShare(spent.div_duration_f64(period)))
}

fn nanoseconds_by_thread(pids: &[Pid]) -> Result<HashMap<PathBuf, u64>> {
    let threads = pids.iter().flat_map(|pid| read_dir(format!("/proc/{pid}/task"))).flatten();
    let times = threads.flatten().filter_map(|thread| {
        let path = thread.path().join("schedstat");
        let time = read_to_string(&path).ok()?.split(' ').next()?.parse().ok()?;
        Some((path, time))
    });
    let times: HashMap<_, u64> = times.collect();
    ensure!(times.values().any(|&time| time > 0), "this kernel does not give threads' CPU times");
    Ok(times)
}
