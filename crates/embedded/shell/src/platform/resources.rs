//! Cores and memory.

use std::time::Duration;

/// How often a shell's memory is measured.
pub const SAMPLE_EVERY: Duration = Duration::from_millis(10);

#[cfg(target_os = "linux")]
pub fn cores() -> usize {
    rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count() as usize)
}

#[cfg(not(target_os = "linux"))]
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[cfg(target_os = "linux")]
pub fn private_bytes() -> Option<u64> {
    let statm = std::fs::read_to_string("/proc/self/statm").ok()?;
    let mut pages = statm.split(' ').skip(1).map(|field| field.parse::<u64>().ok());
    let (resident, shared) = (pages.next()??, pages.next()??);
    Some(resident.saturating_sub(shared) * rustix::param::page_size() as u64)
}

/// With the pages of the program itself, which are not counted apart here.
#[cfg(not(target_os = "linux"))]
pub fn private_bytes() -> Option<u64> {
    Some(memory_stats::memory_stats()?.physical_mem as u64)
}
