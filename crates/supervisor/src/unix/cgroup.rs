//! Hard limits from the kernel, where the server has been given a cgroup to manage.

use std::io;
use std::path::{Path, PathBuf};

use rustix::process::Pid;

use crate::Limits;

/// The cgroup that sessions' groups can be made in: the parent of the server's own, if systemd has delegated it.
/// A group that has processes cannot also have limited children, hence the parent.
pub fn delegated_cgroup() -> Option<PathBuf> {
    let membership = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = membership.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let parent = Path::new("/sys/fs/cgroup").join(Path::new(own).parent()?);
    // A user's whole session manager is delegated too, but its groups are not ours to add to.
    let is_ours = own.ends_with(".service/server");
    let is_marked = |name| rustix::fs::getxattr(&parent, name, &mut [0; 8]).is_ok();
    let enabled = is_ours
        && (is_marked("user.delegate") || is_marked("trusted.delegate"))
        && std::fs::write(parent.join("cgroup.subtree_control"), "+memory +pids").is_ok();
    enabled.then_some(parent)
}

/// One session's group.
pub struct Cgroup(PathBuf);

impl Cgroup {
    pub fn create(path: &Path, limits: &Limits, init: Pid) -> io::Result<Self> {
        std::fs::create_dir_all(path)?;
        let group = Self(path.to_owned());
        std::fs::write(path.join("memory.max"), limits.memory_bytes.to_string())?;
        std::fs::write(path.join("pids.max"), limits.threads().to_string())?;
        std::fs::write(path.join("cgroup.procs"), init.to_string())?;
        Ok(group)
    }

    /// How many processes the kernel has killed for want of memory.
    pub fn memory_kills(&self) -> u64 {
        let events = std::fs::read_to_string(self.0.join("memory.events")).unwrap_or_default();
        events.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_limited_before_init_joins_and_reports_kills() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("session");
        let limits = Limits { memory_bytes: 1 << 30, processes: 100, disk_bytes: 0 };
        let group = Cgroup::create(&path, &limits, Pid::from_raw(42).unwrap()).unwrap();
        let written = ["memory.max", "pids.max", "cgroup.procs"]
            .map(|file| std::fs::read_to_string(path.join(file)).unwrap());
        assert_eq!(written, ["1073741824", "1824", "42"]);
        std::fs::write(path.join("memory.events"), "max 9\noom 3\noom_kill 2\noom_group_kill 0\n")
            .unwrap();
        assert_eq!(group.memory_kills(), 2);
    }
}
