//! Clients send keyed jobs and resend them, while the server is killed at seeded moments.
//!
//! `SOAK_JOBS`, `SOAK_KILLS` and `SOAK_SEED` make the long run.

use std::sync::RwLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Api, Server, assert_fields, wait_for, wait_until};

const CLIENTS: usize = 8;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn random(state: &mut u64) -> u64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    *state >> 33
}

fn run_until_answered(api: &RwLock<Api>, number: u64, resends: &AtomicU64) -> Value {
    let pause = if number.is_multiple_of(7) { "sleep 0.02;" } else { "" };
    let request = json!({"command": format!("echo {number} >>runs; {pause} echo {number}"), "idempotency_key": number.to_string()});
    wait_for("an answer", || {
        let api = api.read().unwrap().clone();
        let reply = api.try_post("/api/v1/sessions/default/run_shell", &request);
        reply.inspect_err(|_| _ = resends.fetch_add(1, SeqCst)).ok().map(|reply| reply.ok())
    })
}

#[test]
fn no_job_is_lost_or_repeated_while_the_server_is_killed() {
    let (jobs, kills, mut seed) =
        (setting("SOAK_JOBS", 600), setting("SOAK_KILLS", 15), setting("SOAK_SEED", 1));
    let mut moments: Vec<u64> =
        (0..kills).map(|_| random(&mut seed) % (jobs - jobs / 50)).collect();
    moments.sort_unstable();
    let mut server = Server::start();
    let api = RwLock::new(server.api.clone());
    let (next, resends, started) = (AtomicU64::new(0), AtomicU64::new(0), Instant::now());
    std::thread::scope(|scope| {
        for _ in 0..CLIENTS {
            scope.spawn(|| {
                while let Some(number) =
                    Some(next.fetch_add(1, SeqCst)).filter(|number| *number < jobs)
                {
                    let expected = json!({
                        "execution_state": "completed",
                        "exit_code": 0,
                        "stdout": format!("{number}\n"),
                    });
                    assert_fields(&run_until_answered(&api, number, &resends), expected);
                }
            });
        }
        for moment in moments {
            wait_until("the next kill's turn", || next.load(SeqCst) >= moment);
            // Not a wait for anything: it moves the kill to a random point in the jobs' lives.
            std::thread::sleep(Duration::from_micros(random(&mut seed) % 3000));
            server.end_with(Signal::KILL);
            // Clients hold off meanwhile, since the port could be another test's by now.
            let mut api = api.write().unwrap();
            server.restart();
            *api = server.api.clone();
        }
    });

    let mut runs: Vec<u64> =
        server.file("runs").unwrap().lines().map(|line| line.parse().unwrap()).collect();
    runs.sort_unstable();
    assert!(runs.into_iter().eq(0..jobs), "a job ran twice, or not at all");
    assert_eq!(server.act("list_jobs", json!({"state": "outcome_unknown"}))["jobs"], json!([]));
    assert!(resends.load(SeqCst) > 0, "no kill hit a request");
    server.end_with(Signal::TERM);
    assert_eq!(format!("{:?}", server.host.processes()), "[]");
    println!(
        "{jobs} jobs, {kills} kills, {} resends, {:.1?}",
        resends.load(SeqCst),
        started.elapsed()
    );
}
