//! A server that has run very many jobs, beside one that has run few and beside its own earlier self.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::report::{Aim, Quantity, Row};
use crate::rig::{Client, Host, Rig, Server, expect_success, processes};
use crate::sampling::{in_parallel, interleave};

const QUERY_AIM: Aim = Aim::RatioAtMost(1.5);
/// Flat, with room for caches and for the threads that a pool happens to hold.
const GROWTH_AIM: Aim = Aim::RatioAtMost(1.2);

const FEW_JOBS: usize = 100;
/// The default page. Both servers fill it, so that their replies are equally long.
const PAGE_JOBS: usize = 50;
const TIMED_OUT_JOBS: usize = 5;
const OBSERVED_JOBS: usize = 8;
const FILLERS: usize = 4;

/// A server's first page of jobs, in a session of their own. A query for these, or for the few of them that timed out,
/// is slow if it has to walk past all the newer ones.
struct Oldest {
    session: String,
    completed: Vec<String>,
}

#[derive(Clone, Copy)]
enum Query {
    All,
    BusySession,
    OldSession,
    CommonState,
    RareState,
    Observe,
}

const QUERIES: [(&str, Query); 6] = [
    ("`list_jobs`", Query::All),
    ("`list_jobs` of the busy session", Query::BusySession),
    ("`list_jobs` of an old session", Query::OldSession),
    ("`list_jobs` in a common state", Query::CommonState),
    ("`list_jobs` in a rare state", Query::RareState),
    ("`observe_jobs` of old jobs", Query::Observe),
];

pub fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let many = rig.options.jobs.unwrap_or(rig.scale(100_000, 1000)) as usize;
    let (large_host, small_host) = (Host::new(rig)?, Host::new(rig)?);
    let large = large_host.serve()?;
    let large_oldest = Oldest::run(&large)?;
    let growth = fill_and_watch(&large, many)?;

    let small = small_host.serve()?;
    let small_oldest = Oldest::run(&small)?;
    in_parallel(&mut small.clients(FILLERS)?, FEW_JOBS - PAGE_JOBS, run_true)?;

    let mut rows = Vec::new();
    for (name, query) in QUERIES {
        let (mut small_client, mut large_client) = (small.client()?, large.client()?);
        let mut ask_small = || query.ask(&mut small_client, &small_oldest);
        let mut ask_large = || query.ask(&mut large_client, &large_oldest);
        let [floor, figure] = interleave(rig.scale(50, 3), 10, [&mut ask_small, &mut ask_large])?;
        rows.push(
            Row::new(format!("{name}, with {many} finished jobs, p50"), figure.median())
                .floor(format!("with {FEW_JOBS}"), floor.median())
                .aim(QUERY_AIM),
        );
    }
    rows.extend(growth);
    Ok(rows)
}

/// Brings a server that has its oldest jobs up to `total`, and compares what it holds after a tenth and at the end.
fn fill_and_watch(server: &Server, total: usize) -> Result<Vec<Row>> {
    let pid = server.pid();
    let resources = || {
        anyhow::Ok([
            ("Server's memory (RSS)", Quantity::Bytes(processes::rss_bytes(pid)?)),
            ("Server's descriptors", Quantity::Count(processes::descriptors(pid)?)),
            ("Server's threads", Quantity::Count(processes::threads(pid)?)),
            ("All our processes' memory (PSS)", Quantity::Bytes(processes::family_pss_bytes(pid)?)),
        ])
    };
    let mut fillers = server.clients(FILLERS)?;
    let early = total / 10;
    in_parallel(&mut fillers, early - PAGE_JOBS, run_true)?;
    let before = resources()?;
    in_parallel(&mut fillers, total - early, run_true)?;
    let rows = resources()?.into_iter().zip(before).map(|((name, after), (_, before))| {
        Row::new(format!("{name} after {total} jobs"), after)
            .floor(format!("after {early}"), before)
            .aim(GROWTH_AIM)
    });
    Ok(rows.collect())
}

fn run_true(client: &mut Client) -> Result<Duration> {
    Ok(client.run("run_process", &json!({"executable": "true"}))?.took)
}

impl Oldest {
    fn run(server: &Server) -> Result<Self> {
        let mut client = server.client()?;
        client.enter_new_session()?;
        for _ in 0..TIMED_OUT_JOBS {
            let fields = json!({"executable": "sleep", "args": ["60"], "timeout_secs": 0.01});
            let job = client.act("run_process", &fields)?;
            ensure!(job.text("execution_state")? == "timed_out", "`sleep` gave {}", job.body);
        }
        let mut completed = Vec::new();
        for _ in TIMED_OUT_JOBS..PAGE_JOBS {
            let job = client.run("run_process", &json!({"executable": "true"}))?;
            completed.push(job.text("job_id")?.into());
        }
        Ok(Self { session: client.session, completed })
    }
}

impl Query {
    fn ask(self, client: &mut Client, oldest: &Oldest) -> Result<Duration> {
        match self {
            Self::All => list(client, json!({}), PAGE_JOBS),
            Self::BusySession => list(client, json!({"session_id": "default"}), PAGE_JOBS),
            Self::OldSession => list(client, json!({"session_id": oldest.session}), PAGE_JOBS),
            Self::CommonState => list(client, json!({"state": "completed"}), PAGE_JOBS),
            Self::RareState => list(client, json!({"state": "timed_out"}), TIMED_OUT_JOBS),
            Self::Observe => observe(client, &oldest.completed[..OBSERVED_JOBS]),
        }
    }
}

fn list(client: &mut Client, filter: Value, expected: usize) -> Result<Duration> {
    let reply = client.ask("list_jobs", &filter)?;
    let fits = |job: &Value| {
        filter.get("session_id").is_none_or(|session| job["session_id"] == *session)
            && filter.get("state").is_none_or(|state| job["execution_state"] == *state)
    };
    let jobs = reply.body["jobs"].as_array().context("list_jobs gave no list")?;
    ensure!(jobs.len() == expected && jobs.iter().all(fits), "{filter} listed {}", reply.body);
    Ok(reply.took)
}

fn observe(client: &mut Client, ids: &[String]) -> Result<Duration> {
    let asked: Vec<_> = ids.iter().map(|id| json!({"job_id": id})).collect();
    let reply = client.ask("observe_jobs", &json!({"jobs": asked}))?;
    for (index, id) in ids.iter().enumerate() {
        let job = &reply.body["jobs"][index];
        expect_success(job)?;
        ensure!(job["job_id"] == *id, "asked for {id} and got {job}");
    }
    Ok(reply.took)
}
