//! One Nomad agent, as server and client, with TLS and ACLs.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{Host, RUNWARD, text, wait_for, wait_until};

const ADDRESS: &str = "https://localhost:4646";
const NAMESPACE: &str = "runward";
const POLICY: &str = include_str!("../../../../../packaging/nomad/policy.hcl");
const INSIDE: &str = "RUNWARD_TEST_IS_ISOLATED";

/// Runs `body` in a copy of this test that has only loopback, and whose processes and mounts end with it.
pub fn isolated(body: fn()) {
    if std::env::var_os(INSIDE).is_some() {
        return body();
    }
    let scratch = tempfile::tempdir().unwrap();
    // The shell stays, as the namespace's first process, to reap orphans.
    let script = r#"ip link set lo up && "$@"; exit $?"#;
    let output = Command::new("unshare")
        .args(["--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", script, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", std::thread::current().name().unwrap()])
        .env(INSIDE, "1")
        .env("TMPDIR", scratch.path())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}

pub struct Nomad {
    agent: Child,
    management_token: String,
    /// Has only the policy that is shipped.
    pub pool_token: String,
    pub host: Host,
}

impl Nomad {
    pub fn start() -> Self {
        assert!(std::env::var_os(INSIDE).is_some(), "Nomad runs only inside `isolated`");
        let host = Host::new();
        // Tasks run as another user.
        for directory in [&std::env::temp_dir(), &host.root] {
            fs::set_permissions(directory, PermissionsExt::from_mode(0o755)).unwrap();
        }
        let copy = host.root.join("runward");
        fs::hard_link(RUNWARD, &copy).or_else(|_| fs::copy(RUNWARD, &copy).map(drop)).unwrap();
        let root = host.root.display();
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        fs::write(host.root.join("nomad.crt"), made.cert.pem()).unwrap();
        fs::write(host.root.join("nomad.key"), made.signing_key.serialize_pem()).unwrap();
        let config = json!({
            "data_dir": format!("{root}/data"),
            "bind_addr": "127.0.0.1",
            "advertise": {"http": "127.0.0.1", "rpc": "127.0.0.1", "serf": "127.0.0.1"},
            "disable_update_check": true,
            "consul": {"auto_advertise": false, "server_auto_join": false, "client_auto_join": false},
            "acl": {"enabled": true},
            "tls": {
                "http": true,
                "ca_file": format!("{root}/nomad.crt"),
                "cert_file": format!("{root}/nomad.crt"),
                "key_file": format!("{root}/nomad.key"),
            },
            // The test pauses the agent, which must not cost it its node.
            "server": {"enabled": true, "bootstrap_expect": 1, "heartbeat_grace": "5m"},
            "client": {
                // By default, on a disk that is 80% full, Nomad removes a failed runner's log at once.
                "gc_disk_usage_threshold": 100,
                "enabled": true,
                "servers": ["127.0.0.1:4647"],
                "network_interface": "lo",
                "cpu_total_compute": 4000,
                "memory_total_mb": 8192,
                "options": {
                    "fingerprint.denylist": "env_aws,env_gce,env_azure,env_digitalocean,consul,vault",
                    "driver.allowlist": "raw_exec",
                },
            },
            "plugin": {"raw_exec": {"config": {"enabled": true}}},
        });
        fs::write(host.root.join("agent.json"), config.to_string()).unwrap();
        let log = File::create(host.root.join("agent.log")).unwrap();
        let mut command = host.program("nomad");
        command.args(["agent", "-config", "../agent.json"]);
        let agent = command.stderr(log.try_clone().unwrap()).stdout(log).spawn().unwrap();

        let mut nomad =
            Self { agent, management_token: String::new(), pool_token: String::new(), host };
        let bootstrap = wait_for("Nomad's leader", || {
            assert!(nomad.agent.try_wait().unwrap().is_none(), "Nomad exited");
            nomad.try_request("POST", "acl/bootstrap", json!({}))
        });
        nomad.management_token = text(&bootstrap, "SecretID").into();
        nomad.request("POST", "namespace", json!({"Name": NAMESPACE}));
        nomad.request("POST", "acl/policy/pools", json!({"Name": "pools", "Rules": POLICY}));
        let token =
            nomad.request("POST", "acl/token", json!({"Type": "client", "Policies": ["pools"]}));
        nomad.pool_token = text(&token, "SecretID").into();
        wait_until("Nomad's node", || nomad.get("nodes")[0]["Status"] == "ready");
        nomad
    }

    /// The lines of a pool's configuration that lead to this agent.
    pub fn settings(&self) -> String {
        format!(
            "address = '{ADDRESS}'\nnamespace = '{NAMESPACE}'\nca_cert = '{}/nomad.crt'",
            self.host.root.display()
        )
    }

    fn try_request(&self, method: &str, path: &str, body: Value) -> Option<Value> {
        let mut curl = self.host.program("curl");
        curl.args(["--silent", "--fail", "--cacert", "../nomad.crt", "--request", method]);
        curl.args(["--header", &format!("X-Nomad-Token: {}", self.management_token)]);
        curl.args(["--data", &body.to_string()]);
        let output =
            curl.arg(format!("{ADDRESS}/v1/{path}?namespace={NAMESPACE}")).output().unwrap();
        output.status.success().then(|| serde_json::from_slice(&output.stdout).unwrap_or_default())
    }

    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: Value) -> Value {
        self.try_request(method, path, body).unwrap_or_else(|| panic!("Nomad refused {path}"))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.request("GET", path, json!({}))
    }

    /// The ids of the jobs that have `part` in theirs.
    pub fn jobs(&self, part: &str) -> Vec<String> {
        let jobs = self.get("jobs");
        let ids = jobs.as_array().unwrap().iter().map(|job| text(job, "ID").to_owned());
        ids.filter(|id| id.contains(part)).collect()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.agent), signal).unwrap();
    }
}

impl Drop for Nomad {
    fn drop(&mut self) {
        let _ = self.agent.kill();
        let _ = self.agent.wait();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.host.root.join("agent.log")).unwrap();
            eprintln!(
                "end of Nomad's log:\n{}",
                &log[log.ceil_char_boundary(log.len().saturating_sub(3000))..]
            );
        }
    }
}
