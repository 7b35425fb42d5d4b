//! Settings of a new session, tar streams, what a job cost, and the example that uses them all.

use serde_json::{Value, json};
use tar::EntryType::{Link, Regular, Symlink};

use super::fixtures::tar_of;
use super::{make, sh};
use crate::harness::{Api, Server, repository, text, wait_until};
use crate::runners::each_way;
use crate::runners::site::{Runner, Site, Way, is_online, token};

each_way!(local = Local, on_a_runner = WebSocket; [
    a_directory_goes_in_and_out_as_one_stream,
    a_stream_obeys_all_that_a_file_action_does,
    a_result_says_what_the_job_cost,
]);

fn put(api: &Api, rest: &str, stream: &[u8]) -> (u16, Value) {
    let (status, body) =
        api.try_bytes("PUT", &api.session_path(&format!("/tar{rest}")), stream).unwrap();
    (status, serde_json::from_slice(&body).unwrap())
}

fn get(api: &Api, rest: &str) -> Vec<u8> {
    let (status, body) =
        api.try_bytes("GET", &api.session_path(&format!("/tar{rest}")), &[]).unwrap();
    assert_eq!(status, 200);
    body
}

fn a_directory_goes_in_and_out_as_one_stream(way: Way) {
    let site = Site::new(way);
    let host = &site.server.host;
    sh(host, "mkdir -p in/empty in/$(printf %0200d 0); head -c 900000 /dev/urandom >in/large; echo x >'in/a b'; chmod 555 'in/a b'
              ln -s .//large in/link; ln in/large in/twin; tar -C in --format posix -cf in.tar . ./large");
    let (status, written) =
        put(&site, "/new/dir", &std::fs::read(host.root.join("in.tar")).unwrap());
    assert_eq!((status, &written["created"]), (200, &json!(true)), "{written}");
    std::fs::write(host.root.join("out.tar"), get(&site, "")).unwrap();
    let list = "find . -mindepth 1 -printf '%p %y %m %n %l %T@\\n' | sort";
    sh(
        host,
        &format!(
            "mkdir out; tar -C out -xpf out.tar; diff -r in out/new/dir; diff <(cd in; {list}) <(cd out/new/dir; {list})"
        ),
    );
    site.act("undo", json!({"id": written["action_id"]}));
    assert_eq!(site.stdout("ls"), "");
}

fn a_stream_obeys_all_that_a_file_action_does(way: Way) {
    let config = "sandbox.hide = ['.env']\nsecrets.API_KEY.from_env = 'KEY'";
    let site = Site::configured(way, config, &[("KEY", "made-up-secret")]);
    site.write(".env", "hidden");
    site.write("config", "key=made-up-secret\n");
    let canary = site.host().home.join("canary");
    std::fs::write(&canary, "intact").unwrap();
    let (stream, home) = (get(&site, ""), site.host().home.to_str().unwrap());
    let shown = String::from_utf8_lossy(&stream);
    assert!(
        shown.contains("API_KEY") && !shown.contains("made-up-secret") && !shown.contains(".env")
    );
    let whole = tar_of(&[(Regular, "cut", &"x".repeat(2000))]);
    for (stream, kind) in [
        (stream.clone(), "invalid_arguments"),
        (whole[..1000].to_vec(), "invalid_arguments"),
        (whole[..2560].to_vec(), "invalid_arguments"),
        (b"not a tar stream".repeat(64), "invalid_arguments"),
        (tar_of(&[(Regular, "../home/canary", "bad")]), "invalid_arguments"),
        (tar_of(&[(Symlink, "out", home), (Regular, "out/canary", "bad")]), "invalid_arguments"),
        (tar_of(&[(Link, "copy", ".env")]), "invalid_arguments"),
        (tar_of(&[(Regular, "first", ""), (Regular, ".env", "bad")]), "forbidden"),
        (
            tar_of(&[(Regular, "first", ""), (Regular, ".claude/settings.json", "{}")]),
            "approval_required",
        ),
    ] {
        assert_eq!(put(&site, "", &stream).1["kind"], kind);
    }
    assert_eq!(["cut", "copy", "first"].map(|name| site.file(name)), [None, None, None]);
    assert_eq!(site.file("config").unwrap(), "key=made-up-secret\n");
    assert_eq!(std::fs::read_to_string(canary).unwrap(), "intact");
}

fn a_result_says_what_the_job_cost(way: Way) {
    let site = Site::new(way);
    // It spins for a second of processor time. `ulimit -t` samples that, and ends the loop early on a busy machine.
    let spin = "until read -ra stat </proc/self/stat; ((stat[13] + stat[14] >= 100)); do :; done";
    let job = site.shell(&format!("dd if=/dev/zero of=/dev/null bs=64M count=1; ({spin}); true"));
    let next = site.shell("true");
    let cost = |job: &Value| {
        (
            job["cpu_ms"].as_u64().unwrap() >= 900,
            job["peak_memory_bytes"].as_u64().unwrap() >= 64 << 20,
        )
    };
    assert_eq!((cost(&job), cost(&next)), ((true, true), (false, false)), "{job} {next}");
}

#[test]
fn a_new_session_has_the_hosts_limits_and_labels_that_its_token_may_have() {
    let server = Server::builder().config("[limits]\nprocesses = 100").start();
    let tenant =
        Api::new(&server.url, &token(&server, &["batch", "--allow-host", "*.example.com:443"]));
    for fields in [
        json!({"allow_hosts": ["example.org"]}),
        json!({"allow_hosts": ["a.example.com"]}),
        json!({"limits": {"processes": 101}}),
    ] {
        make(&tenant, fields.clone()).error(403, "forbidden");
        make(&server.owner_api, fields).ok();
    }
    let fields = json!({"allow_hosts": ["a.example.com:443"], "limits": {"processes": 5}, "labels": {"run": "7", "task": "a"}});
    let session = tenant.in_new_session(fields);
    tenant.in_new_session(json!({"labels": {"run": "7", "task": "b"}}));
    let found = |label: &str| {
        tenant.request("GET", &format!("/api/v1/sessions?label={label}")).ok()["sessions"].take()
    };
    assert_eq!(
        ["run=7", "task", "run=7,task=a", "run=8"].map(|it| found(it).as_array().unwrap().len()),
        [2, 2, 1, 0]
    );
    assert_eq!(found("task=a")[0]["allowed_hosts"], json!(["a.example.com:443"]));
    let job = session.shell("for i in {1..10}; do sleep 100 & done; wait");
    assert_eq!(job["failure_kind"], "process_limit", "{job}");
}

#[test]
#[ignore = "needs Python and user namespaces"]
fn the_example_runs_twenty_tasks_on_two_runners() {
    let server = Server::start();
    let _runners = ["one", "two"]
        .map(|name| Runner::start(&server.url, name, &token(&server, &[name, "--runner"]), &[]));
    wait_until("both are online", || is_online(&server, "one") && is_online(&server, "two"));
    let mut example = server.host.program("python3");
    let output =
        example.arg(repository().join("examples/batch.py")).args([&server.url, "one", "two"]);
    let output = output.env("RUNWARD_TOKEN", &server.token).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let results: Vec<Value> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().flatten().collect();
    assert_eq!(results.len(), 20);
    for (task, result) in results.iter().enumerate() {
        assert_eq!(
            (&result["runner"], &result["passed"]),
            (&json!(["one", "two"][task % 2]), &json!(task == 2))
        );
        assert!(text(result, "patch").contains(&format!("+FACTOR = {task}\n")), "{result}");
    }
    assert_eq!(server.request("GET", "/api/v1/snapshots").ok()["snapshots"], json!([]));
}
