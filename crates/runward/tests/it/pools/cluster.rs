//! A pool's whole life on one real Nomad agent, which is slow enough to start that the scenes share it.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use super::assert_refused;
use super::nomad::{Nomad, isolated};
use crate::harness::{Api, GATE, Server, assert_fields, text, wait_for, wait_until};

const OFFLINE: (u16, &str) = (503, "runner_offline");
const OVER_LIMIT: (u16, &str) = (429, "limit_exceeded");

const JOB_FILE: &str = include_str!("../../../../../packaging/nomad/runner.nomad.hcl");
const RUNNER_CONFIG: &str = r#"'''
[[policy.rules]]
command = ["forbidden-here"]
decision = "deny"
reason = "kept as ${written} %{here} {{too}}"
'''"#;

#[test]
#[ignore = "needs Nomad and root"]
fn nomad_places_sessions_and_is_left_empty() {
    isolated(|| {
        let nomad = Nomad::start();
        let mut server = start_server(&nomad);
        let [kept, doomed, spare] = three_sessions_get_a_runner_each(&nomad, &server);
        a_join_token_works_once(&nomad, &server, &kept);
        let spare = a_snapshot_outlasts_its_runner(&nomad, &server, spare);
        an_allocation_ends_with_its_session(&nomad, spare);
        a_dead_allocation_makes_its_job_unknown(&nomad, doomed);
        each_failure_to_start_says_why(&nomad, &server);
        a_killed_server_keeps_its_sessions_and_leaks_nothing(&nomad, &mut server, &kept);
        sessions_outlast_an_outage_of_nomad(&nomad, &server, kept);

        assert!(server.end_with(Signal::TERM).success());
        assert_eq!(nomad.jobs(""), [""; 0]);
        wait_until("only the agent to be left", || nomad.host.processes().len() == 1);
    });
}

fn start_server(nomad: &Nomad) -> Server {
    let script = |name: &str, body: &str| {
        let path = nomad.host.root.join(name);
        if !path.exists() {
            std::fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        }
        format!("runner_path = '{}'", path.display())
    };
    let (crashes, hangs) =
        (script("crashes", "echo last words >&2; exit 7"), script("hangs", "exec sleep 701"));
    let root = nomad.host.root.display();
    let real = format!("runner_path = '{root}/runward'\nuser = 'nobody'\nmemory_mib = 512");
    let constraint =
        "constraint {\nattribute = \"${meta.rack}\"\nvalue = \"r9\"\n}\nparameterized {";
    let job_file = JOB_FILE.replace("parameterized {", constraint);
    std::fs::write(nomad.host.root.join("own.hcl"), job_file).unwrap();
    let pools = [
        ("main", format!("{real}\nwarm = 1\nmax_runners = 3\nrunner_config = {RUNNER_CONFIG}")),
        ("huge", "memory_mib = 100000".into()),
        ("nowhere", "datacenters = ['elsewhere']".into()),
        ("picky", format!("job_file = '{root}/own.hcl'")),
        ("crashes", crashes),
        ("slow", format!("{hangs}\nstart_timeout_secs = 2")),
        ("hangs", hangs),
    ];
    let settings = nomad.settings();
    let tables = pools.map(|(name, own)| {
        format!("[pools.{name}]\n{settings}\ntoken_from_env = 'POOL_TOKEN'\ncpu_mhz = 200\n{own}\n")
    });
    let config = format!("{}[pools.anonymous]\n{settings}", tables.concat());
    Server::builder().config(&config).env("POOL_TOKEN", &nomad.pool_token).start()
}

struct PoolSession {
    api: Api,
    runner: String,
}

impl PoolSession {
    fn new(server: &Server) -> Self {
        Self::from_snapshot(server, None)
    }

    fn from_snapshot(server: &Server, snapshot: Option<&str>) -> Self {
        let info =
            server.post("/api/v1/sessions", json!({"pool": "main", "snapshot": snapshot})).ok();
        assert_eq!(info["pool"], "main");
        let api = Api { session: text(&info, "session_id").into(), ..server.api.clone() };
        Self { api, runner: text(&info, "runner").into() }
    }

    fn destroy(&self) {
        self.api.request("DELETE", &self.api.session_path("")).ok();
    }
}

fn online_runners(server: &Server) -> BTreeSet<String> {
    let list = server.owner_api.act("list_runners", json!({}));
    let online = list["runners"].as_array().unwrap().iter().filter(|one| one["online"] == true);
    online.map(|runner| text(runner, "name").into()).collect()
}

/// Waits for a runner beside those that are known.
fn warm_runner(server: &Server, known: &[&str]) -> String {
    wait_for("a warm runner", || {
        online_runners(server).into_iter().find(|runner| !known.contains(&runner.as_str()))
    })
}

fn await_gone(nomad: &Nomad, runner: &str) {
    wait_until("a runner's job and process to go", || {
        let is_running = nomad.host.processes().iter().any(|one| one.command.contains(runner));
        !is_running && nomad.jobs(runner).is_empty()
    });
}

fn a_snapshot_outlasts_its_runner(
    nomad: &Nomad,
    server: &Server,
    first: PoolSession,
) -> PoolSession {
    let before = first.api.stdout("ls; pwd");
    let taken = first.api.post(&first.api.session_path("/snapshots"), json!({})).ok();
    first.destroy();
    await_gone(nomad, &first.runner);
    let fork = PoolSession::from_snapshot(server, Some(text(&taken, "snapshot_id")));
    assert_eq!(fork.api.stdout("ls; pwd"), before);
    fork
}

fn three_sessions_get_a_runner_each(nomad: &Nomad, server: &Server) -> [PoolSession; 3] {
    let warm = warm_runner(server, &[]);
    let sessions = [(); 3].map(|()| PoolSession::new(server));
    assert_eq!(sessions[0].runner, warm);
    assert_eq!(sessions.iter().map(|session| &session.runner).collect::<BTreeSet<_>>().len(), 3);
    for PoolSession { api, runner } in &sessions {
        api.act("write_file", json!({"path": runner, "content": ""}));
        assert_eq!(api.stdout("ls"), format!("{runner}\n"));
        let job = nomad.get(&format!("job/{}", nomad.jobs(runner)[0]));
        assert_eq!(job["Status"], "running");
        let resources = &job["TaskGroups"][0]["Tasks"][0]["Resources"];
        assert_fields(resources, json!({"CPU": 200, "MemoryMB": 512}));
    }
    assert_eq!(sessions[0].api.stdout("id -un"), "nobody\n");
    // Over our limit and under Nomad's, which would otherwise race the watchdog.
    let hog = sessions[0].api.shell("dd if=/dev/zero bs=455M count=1 iflag=fullblock | sleep 50");
    assert_eq!(hog["failure_kind"], "memory_limit", "{hog}");
    let denied = sessions[0].api.send("run_shell", json!({"command": "forbidden-here"}));
    let denied = denied.error(403, "policy_denied").to_string();
    assert!(denied.contains("kept as ${written} %{here} {{too}}"), "{denied}");

    assert_refused(server, "main", OVER_LIMIT, &["max_runners"]);
    sessions
}

fn a_join_token_works_once(nomad: &Nomad, server: &Server, session: &PoolSession) {
    let job = nomad.get(&format!("job/{}", nomad.jobs(&session.runner)[0]));
    let token = text(&job["Meta"], "join_token");
    let elsewhere = crate::harness::Host::new();
    let mut second = elsewhere.runward(&["runner", "--exit-after-offline", "1"]);
    second.args(["--server", &server.url, "--name", &session.runner]).env("RUNWARD_TOKEN", token);
    let mut second = second.spawn().unwrap();
    assert!(!wait_for("the second runner's refusal", || second.try_wait().unwrap()).success());
    Api::new(&server.url, token).request("GET", "/api/v1/sessions").error(401, "unauthenticated");

    assert!(!session.api.stdout("env").contains(token));
    let mut search = server.host.program("grep");
    let found = search.args(["-r", "--devices=skip", token]).arg(&server.host.root).status();
    assert_eq!(found.unwrap().code(), Some(1), "the server has kept the token");
}

fn an_allocation_ends_with_its_session(nomad: &Nomad, session: PoolSession) {
    session.destroy();
    await_gone(nomad, &session.runner);
    let create = json!({"pool": "main", "idle_secs": 1});
    let expiring = session.api.post("/api/v1/sessions", create).ok();
    assert_ne!(expiring["runner"], session.runner);
    await_gone(nomad, text(&expiring, "runner"));
    let path = format!("/api/v1/sessions/{}", text(&expiring, "session_id"));
    session.api.request("GET", &path).error(404, "not_found");
}

fn a_dead_allocation_makes_its_job_unknown(nomad: &Nomad, session: PoolSession) {
    let PoolSession { api, runner } = &session;
    let job = api.start("echo begun; sleep 702");
    api.await_output(&job, "begun");
    let allocations = nomad.get(&format!("job/{}/allocations", nomad.jobs(runner)[0]));
    let path = format!("client/allocation/{}/signal", text(&allocations[0], "ID"));
    nomad.request("POST", &path, json!({"Signal": "SIGKILL"}));

    assert_fields(&api.finish(&job), json!({"execution_state": "outcome_unknown"}));
    let refused = api.send("run_shell", json!({"command": "true"})).error(OFFLINE.0, OFFLINE.1);
    assert_eq!(refused["execution_state"], "not_started");
    await_gone(nomad, runner);
    wait_until("the job's process to go", || nomad.host.count("sleep 702") == 0);
    session.destroy();
}

fn each_failure_to_start_says_why(nomad: &Nomad, server: &Server) {
    let failures: [(_, _, &[&str]); 6] = [
        ("picky", OVER_LIMIT, &["no capacity", "`${meta.rack} = r9` rules out 1 node"]),
        ("huge", OVER_LIMIT, &["no capacity", "memory is exhausted on 1 node"]),
        ("nowhere", OVER_LIMIT, &["no capacity", "no node is ready"]),
        ("crashes", OFFLINE, &["ended before it joined", "Exit Code: 7"]),
        ("slow", OFFLINE, &["within 2 s", "start_timeout_secs"]),
        ("anonymous", (422, "capability_unavailable"), &["403", "Permission denied"]),
    ];
    std::thread::scope(|scope| {
        for (pool, error, words) in failures {
            let api = &server.api;
            scope.spawn(move || assert_refused(api, pool, error, words));
        }
    });
    assert!(server.log().contains("last words"));
    wait_until("the failed jobs to go", || nomad.jobs("/dispatch-") == nomad.jobs("-main/"));
    wait_until("the slow runner to go", || nomad.host.count("sleep 701") == 0);
}

fn a_killed_server_keeps_its_sessions_and_leaks_nothing(
    nomad: &Nomad,
    server: &mut Server,
    kept: &PoolSession,
) {
    let mut neighbour = start_server(nomad);
    let neighbours_runner = warm_runner(&neighbour, &[]);
    let warm = warm_runner(server, &[&kept.runner]);
    let job = kept.api.start(&format!("echo before; {GATE}; echo after"));
    kept.api.await_output(&job, "before");

    // Nomad runs this one, and the server has written nothing about it.
    let api = server.api.clone();
    let unanswered =
        std::thread::spawn(move || api.try_post("/api/v1/sessions", &json!({"pool": "hangs"})));
    wait_until("the unrecorded allocation", || nomad.host.count("sleep 701") == 1);
    server.restart();
    assert!(unanswered.join().unwrap().is_err());

    await_gone(nomad, &warm);
    wait_until("the unrecorded allocation to go", || {
        nomad.host.count("sleep 701") == 0 && nomad.jobs("-hangs/").is_empty()
    });
    wait_until("the session's runner", || online_runners(server).contains(&kept.runner));
    kept.api.act("write_file", json!({"path": "gate", "content": ""}));
    assert_fields(&kept.api.finish(&job), json!({"exit_code": 0, "stdout": "before\nafter\n"}));
    assert_eq!(nomad.jobs(&neighbours_runner).len(), 1);

    // A clean stop ends the warm runner alone.
    let warm = warm_runner(server, &[&kept.runner]);
    assert!(server.end_with(Signal::TERM).success());
    assert_eq!(nomad.jobs(&warm), [""; 0]);
    server.restart();
    wait_until("the session's runner", || online_runners(server).contains(&kept.runner));

    assert_eq!(online_runners(&neighbour), [neighbours_runner].into());
    assert!(neighbour.end_with(Signal::TERM).success());
}

fn sessions_outlast_an_outage_of_nomad(nomad: &Nomad, server: &Server, kept: PoolSession) {
    nomad.signal(Signal::STOP);
    assert_refused(server, "hangs", OFFLINE, &["cannot reach Nomad"]);
    assert_eq!(kept.api.stdout("ls pool-*"), format!("{}\n", kept.runner));
    kept.destroy();
    nomad.signal(Signal::CONT);
    await_gone(nomad, &kept.runner);
}
