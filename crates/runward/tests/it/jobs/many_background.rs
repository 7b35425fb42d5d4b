//! A session with many jobs that have each left a process. The benchmark's `background` has the times.

use serde_json::json;

use crate::harness::{Server, assert_fields, text, wait_until};

const JOBS: usize = 100;

#[test]
#[ignore = "needs root and user namespaces, to count a reaper's calls: scripts/test-with-tools"]
fn a_reaper_reads_no_more_for_having_many_neighbours() {
    let server = Server::builder().args(&["--sandbox", "full"]).start();
    let mut known = Vec::new();
    let mut reads_to_start_one = || {
        server.stdout("sleep 300 &");
        let is_new = |name: &str, pid| name == "runward-reaper" && !known.contains(pid);
        let all = server.host.processes();
        let reaper = all.iter().find(|process| is_new(&process.name, &process.pid)).unwrap().pid;
        known.push(reaper);
        let counts = std::fs::read_to_string(format!("/proc/{reaper}/io")).unwrap();
        counts.lines().find_map(|line| line.strip_prefix("syscr: ")?.parse::<usize>().ok()).unwrap()
    };
    let reads: Vec<usize> = (0..JOBS).map(|_| reads_to_start_one()).collect();
    // One look at every process would take two reads for each job. A busy machine only ever adds to a count.
    let fewest = |some: &[usize]| *some.iter().min().unwrap();
    assert!(fewest(&reads[JOBS - 10..]) < fewest(&reads[..10]) + JOBS, "{reads:?}");
}

#[test]
fn a_process_that_wakes_among_many_is_still_held_to_the_limits() {
    let server = Server::builder().config("[limits]\nmemory_bytes = 90_000_000").start();
    (0..20).for_each(|_| _ = server.stdout("sleep 300 &"));
    // It grows without starting a process, and stops by itself at a size that harms nothing.
    let hog = server.shell("mkfifo wake; (read <wake; printf -v big %150000000s; read <wake) &");
    server.stdout("sleep 0.5");
    server.write("wake", "\n");
    wait_until("it to be ended", || server.job(&hog)["background"].is_null());
    assert_fields(&server.job(&hog), json!({"failure_kind": "memory_limit"}));
    assert_eq!(server.host.count("sleep 300"), 20);
}

#[test]
fn a_process_that_starts_after_a_rest_is_listed_and_asked_to_end() {
    let server = Server::start();
    let late = "trap 'touch asked; exit' TERM; echo up; while :; do sleep 0.01; done";
    server.write("late.sh", late);
    let job = server.shell("mkfifo wake; (read <wake; (bash late.sh &); exec sleep 300) &");
    server.stdout("sleep 0.5; echo >wake");
    wait_until("it to be listed", || {
        let listed = server.job(&job)["background"].as_array().cloned().unwrap_or_default();
        listed.iter().any(|process| text(process, "label") == "bash late.sh")
    });
    wait_until("its trap", || server.job(&job)["stdout"] == "up\n");
    server.stop(&job);
    assert!(server.file("asked").is_some());
}
