//! What a reader must know of the machine to compare figures.

use std::fs::read_to_string;
use std::path::Path;

use anyhow::Result;

pub fn describe(directory: &Path) -> Result<String> {
    let system = rustix::system::uname();
    let cpu = cpu_model().unwrap_or_else(|| system.machine().to_string_lossy().into());
    Ok(format!(
        "{cpu}, {} cores, {} {}, {}.",
        std::thread::available_parallelism()?,
        system.sysname().to_string_lossy(),
        system.release().to_string_lossy(),
        file_system(directory).unwrap_or_else(|| "an unknown file system".into()),
    ))
}

fn cpu_model() -> Option<String> {
    let info = read_to_string("/proc/cpuinfo").ok()?;
    let line = info.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().into())
}

fn file_system(directory: &Path) -> Option<String> {
    let table = read_to_string("/proc/self/mounts").ok()?;
    let mounts = table.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        Some((fields.next()?, fields.next()?))
    });
    // Of several mounts on one point this picks the last, which hides the others.
    let (_, kind) = mounts
        .filter(|(point, _)| directory.starts_with(point))
        .max_by_key(|(point, _)| point.len())?;
    Some(kind.into())
}
