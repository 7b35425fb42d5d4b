//! Connections that wait for the owner, answers that add up or last, and taking them back.

use serde_json::{Value, json};

use super::network::{SERVER, Site, listening_port};
use super::{BOTH, Case, FULL, at, message};
use crate::harness::{ServerBuilder, assert_fields, text, wait_for};

fn fetch(site: &Site) -> String {
    format!("curl -fsS http://{}/", site.address)
}

impl Case {
    /// Runs a line while the owner watches and answers each question. Returns its result, and the questions.
    pub(super) fn attended(&self, line: &str, decision: &str) -> (Value, Vec<Value>) {
        let (mut asked, list) =
            (Vec::new(), || self.owner_api.request("GET", "/api/v1/approvals").ok());
        list();
        let start = || self.send("run_shell", json!({"command": line, "wait_secs": 0})).body;
        let mut job = start();
        if job["kind"] == "approval_required" {
            asked.push(self.answer(&job, decision));
            job = start();
        }
        loop {
            let request =
                json!({"jobs": [{"job_id": job["job_id"]}], "until": "question", "wait_secs": 100});
            job = self.act("observe_jobs", request)["jobs"][0].take();
            if job["approval_id"].is_string() {
                asked.push(self.answer(&job, decision));
            }
            if job["execution_state"] != "running" && job["execution_state"] != "queued" {
                return (job, asked);
            }
        }
    }

    fn grants(&self) -> Vec<String> {
        let list: Value = serde_json::from_str(&self.cli(&["grants", "--json"])).unwrap();
        let each = list["grants"].as_array().unwrap().iter();
        each.map(|it| format!("{} {} {}", text(it, "scope"), text(it, "kind"), text(it, "value")))
            .collect()
    }
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and curl"]
fn with_the_owner_there_a_job_gets_both_its_hosts_in_its_first_run() {
    at(
        BOTH,
        |builder| builder,
        |case| {
            // The first goes through the proxy, and the second straight to the loopback.
            let sites = [Site::on("127.0.0.2"), Site::on("127.0.0.1")];
            let line = format!("{} && {} && {0}", fetch(&sites[0]), fetch(&sites[1]));
            let (job, asked) = case.attended(&line, "once");
            assert_fields(
                &job,
                json!({"stdout": "canary".repeat(3), "blocked_hosts": null, "message": null}),
            );
            assert_eq!(asked.len(), 2);
            let (job, asked) = case.attended(&line, "deny");
            assert_eq!(
                (&job["blocked_hosts"], asked.len()),
                (&json!([sites[0].address]), 1),
                "{job}"
            );
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and curl"]
fn answers_that_come_after_the_run_add_up() {
    at(
        BOTH,
        |builder| builder,
        |case| {
            let sites = [Site::on("127.0.0.2"), Site::on("127.0.0.1")];
            let line = format!("{} && {}", fetch(&sites[0]), fetch(&sites[1]));
            for site in &sites {
                let refused = case.shell(&line);
                assert_eq!(refused["blocked_hosts"], json!([site.address]));
                assert!(message(&refused).contains("has its own loopback"), "{refused}");
                case.answer(&refused, "once");
            }
            assert_eq!(case.stdout(&line), "canarycanary");
            case.assert_guarded(&line);
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces, Landlock, Python and curl"]
fn the_sessions_own_server_answers_at_every_address_that_it_prints() {
    at(
        BOTH,
        |builder| builder,
        |case| {
            let job = case.shell(&format!(
                "printf page >index.html; {} &",
                SERVER.replace("127.0.0.1", "0.0.0.0")
            ));
            let port = listening_port(case, &job);
            assert_eq!(
                case.quietly(&format!("curl -fsS 0.0.0.0:{port} 127.0.0.2:{port}")),
                "pagepage"
            );
            assert_eq!(case.shell("curl localhost:1")["message"], Value::Null);
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces and curl"]
fn one_question_covers_a_name_and_its_private_address() {
    // The name is in a hosts file of the server's own, and leads to the loopback.
    let prepare = |builder: ServerBuilder| {
        std::fs::write(builder.host.root.join("hosts"), "127.0.0.2 mirror.example.com\n").unwrap();
        let bind = format!(
            r#"mount --bind {}/hosts /etc/hosts && exec "$@""#,
            builder.host.root.display()
        );
        builder.wrapper(&["unshare", "-m", "sh", "-c", &bind, "sh"])
    };
    at(FULL, prepare, |case| {
        let site = Site::on("127.0.0.2");
        let line = format!("curl -fsS http://mirror.example.com:{}/", site.address.port());
        let refused = case.shell(&line);
        assert!(
            message(&refused).contains("mirror.example.com resolves to the private address"),
            "{refused}"
        );
        assert_eq!(case.answer(&refused, "session")["hosts"].as_array().unwrap().len(), 2);
        assert_eq!(case.quietly(&line), "canary");
    });
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and curl"]
fn a_project_remembers_across_sessions_and_restarts_until_it_is_revoked() {
    at(
        BOTH,
        |builder| builder,
        |case| {
            let (site, data) = (Site::on("127.0.0.2"), case.host.root.join("data"));
            case.attended(&fetch(&site), "project");
            case.attended("rm -rf old", "project");
            case.cli(&["allow", "--write", "../data", "--project"]);
            case.as_owner("touch ../data/seed");
            case.server.restart();
            let in_workspace = |tenant| {
                case.owner_api
                    .in_new_session(json!({"workspace": case.host.workspace, "tenant": tenant}))
            };
            let (later, lines) = (
                in_workspace("owner"),
                [fetch(&site), "rm -rf old".into(), "cat ../data/seed && touch ../data/f".into()],
            );
            let works = |api: &crate::harness::Api, line| {
                api.send("run_shell", json!({"command": line})).body["exit_code"] == 0
            };
            for line in &lines {
                assert!(works(&later, line) && !works(&in_workspace("stranger"), line), "{line}");
            }
            assert!(!works(&case.in_new_session(json!({})), &lines[0]));
            let granted = [
                format!("host {}", site.address),
                format!("write {}", data.display()),
                "command rm -rf old".into(),
            ];
            assert_eq!(case.grants(), granted.map(|it| format!("project {it}")));
            case.cli(&["revoke", &site.address.to_string(), "../data", "rm -rf old"]);
            assert!(case.grants().is_empty() && lines.iter().all(|line| !works(&later, line)));
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces, Python and curl"]
fn the_owner_lists_and_takes_back_all_that_a_session_has() {
    at(
        FULL,
        |builder| builder,
        |case| {
            let port = listening_port(case, &case.shell(&format!("{SERVER} &"))).to_string();
            let url = case.cli(&["publish", &port]);
            case.cli(&["allow", "a.example.com"]);
            case.cli(&["allow", "b.example.com", "--always"]);
            case.attended("rm -rf old", "session");
            let credential = json!({"credential": {"host": "c.example.com", "username": "u", "password": "hunter22"}});
            case.owner_api.post(&case.session_path("/grant"), credential).ok();
            let kinds = [
                "always host b.",
                "session host a.",
                "session port ",
                "session credential c.",
                "session command rm",
            ];
            assert!(
                case.grants().len() == 5
                    && case.grants().iter().zip(kinds).all(|(it, kind)| it.starts_with(kind))
            );
            case.request("GET", "/api/v1/grants").error(403, "forbidden");

            case.cli(&["publish", &port, "--close"]);
            assert!(case.api.agent.get(url.trim()).call().is_err());
            for line in case.cli(&["grants"]).lines().skip(1) {
                case.cli(&["revoke", line.split(' ').next().unwrap()]);
            }
            assert!(
                case.grants().is_empty()
                    && !std::fs::read_to_string(&case.host.config).unwrap().contains("example")
            );
            assert_eq!(case.stdout("env | grep -c RUNWARD_GIT; true"), "0\n");
            case.send("run_shell", json!({"command": "rm -rf old"}))
                .error(403, "approval_required");

            case.cli(&["end"]);
            wait_for("its server to go", || (case.host.count(SERVER) == 0).then_some(()));
        },
    );
}
