//! Finds trees where orphans go to the system: a tree is its root's children and session, and so on down from each.

use std::collections::{HashMap, HashSet};

use rustix::process::Pid;

use super::tree::{Process, Snapshot};

/// `members` gives a process's children, and all in the session that has its number. An orphan is put below that
/// session's leader, as if it had been adopted.
pub fn gather(
    roots: &[Pid],
    members: impl Fn(Pid) -> Vec<Pid>,
    read: impl Fn(Pid) -> Option<Process>,
) -> Snapshot {
    let mut found: HashMap<Pid, (Process, Pid)> = HashMap::new();
    let (mut waiting, mut visited) = (roots.to_vec(), HashSet::new());
    while let Some(leader) = waiting.pop() {
        if !visited.insert(leader) {
            continue;
        }
        for pid in members(leader) {
            if pid != leader
                && !found.contains_key(&pid)
                && let Some(process) = read(pid)
            {
                found.insert(pid, (process, leader));
                waiting.push(pid);
            }
        }
    }
    let mut adopted: Vec<Process> = found
        .into_values()
        .map(|(process, leader)| {
            let parent = process.parent.filter(|parent| visited.contains(parent));
            Process { parent: parent.or(Some(leader)), ..process }
        })
        .collect();
    // So that two looks at an unchanged tree are equal.
    adopted.sort_by_key(|process| process.pid.as_raw_pid());
    adopted.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each process's number, parent and session. 10 and 20 are reapers, and the reaper 30 has died.
    const TABLE: [[i32; 3]; 12] = [
        [10, 5, 10],
        [11, 10, 10],
        [12, 1, 10],
        [13, 12, 10],
        [14, 13, 14],
        [15, 1, 14],
        [16, 1, 16],
        [20, 5, 20],
        [21, 1, 20],
        [31, 1, 30],
        [32, 31, 30],
        [40, 1, 40],
    ];

    fn branches(root: i32) -> Vec<Vec<i32>> {
        let pid = |number| Pid::from_raw(number).unwrap();
        let members = |leader: Pid| {
            let rows = TABLE.iter().filter(|row| row[1..].contains(&leader.as_raw_pid()));
            rows.map(|row| pid(row[0])).collect()
        };
        let read = |wanted: Pid| {
            TABLE.iter().find(|row| pid(row[0]) == wanted).map(|row| Process {
                pid: wanted,
                parent: Some(pid(row[1])),
                busy: false,
                zombie: false,
                has_execed: true,
                resident_bytes: 0,
                #[cfg(target_os = "linux")]
                start_time: 0,
            })
        };
        let found = gather(&[pid(root)], members, read).take_branches(pid(root));
        let numbers = |branch: &Vec<Process>| branch.iter().map(|it| it.pid.as_raw_pid()).collect();
        found.iter().map(numbers).collect()
    }

    #[test]
    fn a_tree_has_its_orphans_and_the_sessions_below_them_and_nothing_else() {
        assert_eq!(branches(10), [vec![11], vec![12, 13, 14, 15]]);
        assert_eq!(branches(20), [[21]]);
    }

    #[test]
    fn a_dead_reapers_tree_is_still_found() {
        assert_eq!(branches(30), [[31, 32]]);
    }
}
