//! No test here sends a packet off loopback: names that are not allowed are refused before any lookup.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{BOTH, BOTH_AND_NONE, Case, FULL, at, message};
use crate::harness::{GATE, Host, RUNWARD, assert_fields, wait_for, wait_until};

/// Answers each HTTP request with `canary`, and remembers its first line.
pub struct Site {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub fn on(ip: &str) -> Self {
        let listener = TcpListener::bind((ip, 0)).unwrap();
        let site = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = Arc::clone(&site.requests);
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let head: Vec<_> = BufReader::new(&connection)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let Some(first) = head.into_iter().next() else { return };
                requests.lock().unwrap().push(first);
                let _ = connection.write_all(
                    b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\nConnection: close\r\n\r\ncanary",
                );
            }
        });
        site
    }
}

impl Drop for Site {
    /// An empty request ends its thread.
    fn drop(&mut self) {
        let _ = TcpStream::connect(self.address);
    }
}

fn allow(case: &Case, fields: Value) -> Value {
    case.owner_api.post(&case.session_path("/allow"), fields).ok()
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and curl"]
fn the_network_is_off_even_to_the_hosts_loopback() {
    at(
        BOTH_AND_NONE,
        |builder| builder,
        |case| {
            let site = Site::on("127.0.0.1");
            case.assert_guarded(&format!("curl -fsS http://{}/", site.address));
            case.assert_guarded(&format!("curl -fsS --noproxy '' http://{}/", site.address));
            case.assert_guarded(&format!("curl -fsS {}/health", case.url));
            assert_eq!(site.requests.lock().unwrap().is_empty(), case.is_guarded());
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and curl"]
fn a_refused_host_is_named_to_its_own_job_and_opens_at_once_for_every_protocol() {
    at(
        BOTH,
        |builder| builder,
        |case| {
            let site = Site::on("127.0.0.2");
            let url = format!("http://{}/", site.address);
            let waiting = case.start(&format!("{GATE}; curl -fsS {url}"));
            let refused =
                case.shell(&format!("curl -fsS {url}; curl -fsS https://blocked.example.com/"));
            assert_eq!(
                refused["blocked_hosts"],
                json!([site.address.to_string(), "blocked.example.com"])
            );
            assert!(message(&refused).contains("runward allow HOST [--always]"), "{refused}");

            case.post(&case.session_path("/allow"), json!({"host": site.address}))
                .error(403, "forbidden");
            assert_eq!(
                allow(case, json!({"host": site.address}))["blocked_hosts"],
                json!(["blocked.example.com"])
            );
            case.open_gate();
            assert_fields(
                &case.finish(&waiting),
                json!({"stdout": "canary", "blocked_hosts": null}),
            );
            assert_eq!(
                case.stdout(&format!("curl -fsS -p {url}; curl -fsS -x $SOCKS_PROXY {url}")),
                "canarycanary"
            );
            assert_ne!(
                case.in_new_session(json!({})).shell(&format!("curl -fsS {url}"))["exit_code"],
                0
            );
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and curl"]
fn a_listed_loopback_port_is_forwarded_and_no_other() {
    let (database, other) = (Site::on("127.0.0.1"), Site::on("127.0.0.1"));
    at(
        BOTH,
        |builder| builder.config(&format!("[sandbox]\nallow_hosts = ['{}']", database.address)),
        |case| {
            assert_eq!(
                case.stdout(&format!("curl -fsS --noproxy '*' http://{}/", database.address)),
                "canary"
            );
            case.assert_guarded(&format!("curl -fsS --noproxy '*' http://{}/", other.address));
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces and curl"]
fn always_reaches_every_session_and_the_config_file() {
    at(
        FULL,
        |builder| builder.config("# mine\n"),
        |case| {
            let (site, other) = (Site::on("127.0.0.2"), case.in_new_session(json!({})));
            let fetch = format!("curl -fsS http://{}/", site.address);
            other.stdout("sleep 300 &");
            allow(case, json!({"host": site.address, "always": true}));
            assert_eq!(other.stdout(&fetch), "canary");
            case.server.restart();
            assert_eq!(case.in_new_session(json!({})).stdout(&fetch), "canary");
            assert!(std::fs::read_to_string(&case.host.config).unwrap().contains("# mine"));
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and curl"]
fn open_network_is_a_setting() {
    let site = Site::on("127.0.0.1");
    at(
        BOTH,
        |builder| builder.config("[sandbox]\nnetwork = 'open'"),
        |case| {
            assert_eq!(
                case.stdout(&format!("curl -fsS http://{}/; echo ${{HTTP_PROXY-}}", site.address)),
                "canary\n"
            );
        },
    );
}

/// An upstream proxy that answers with the request line that it got, and that then runs its arguments.
const UPSTREAM: &str = r#"
import os, socket, sys
listener = socket.create_server(("127.0.0.1", 3128))
if os.fork():
    os.execv(sys.argv[1], sys.argv[1:])
while True:
    connection, _ = listener.accept()
    head = connection.recv(65536)
    authorized = b"basic dxnlcjpodw50zxiy" in head.lower()
    connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n%s %d" % (head.split(b"\r\n")[0], authorized))
    connection.close()
"#;

#[test]
#[ignore = "needs root, user namespaces, Python, iproute2 and curl"]
fn an_allowed_host_goes_through_the_users_own_proxy_whose_password_stays_outside() {
    // It all happens in a network namespace with no way out, in case the address were dialled directly.
    const URL: &str = "http://user:hunter2@127.0.0.1:3128";
    for (variable, setting) in [(URL, String::new()), ("", format!("upstream_proxy = '{URL}'"))] {
        let host = Host::new();
        std::fs::write(&host.config, format!("[sandbox]\nallow_hosts = ['192.0.2.1']\n{setting}"))
            .unwrap();
        let run = r#""$0" run -c 'curl -fsS http://192.0.2.1/x; env | grep -c hunter2'; "$0" shutdown >&2"#;
        let script = r#"ip link set lo up; exec /usr/bin/python3 -c "$@" >result"#;
        let mut command = host.program("unshare");
        command.args(["-n", "sh", "-ec", script, "sh", UPSTREAM, "/bin/sh", "-c", run, RUNWARD]);
        assert!(command.env("http_proxy", variable).status().unwrap().success());
        assert_eq!(
            std::fs::read_to_string(host.workspace.join("result")).unwrap(),
            "GET http://192.0.2.1/x HTTP/1.1 10\n"
        );
    }
}

pub const SERVER: &str = "/usr/bin/python3 -m http.server 0 --bind 127.0.0.1";

pub fn listening_port(case: &Case, job: &Value) -> u64 {
    wait_for("its port to be listed", || case.job(job)["background"][0]["ports"][0].as_u64())
}

#[test]
#[ignore = "needs root, user namespaces, Python, curl and lsof"]
fn a_server_in_one_call_is_reached_in_the_next_and_killed_in_a_third() {
    at(
        FULL,
        |builder| builder,
        |case| {
            let job = case.shell(&format!("printf page >index.html; {SERVER} &"));
            let port = listening_port(case, &job);
            assert_eq!(case.stdout(&format!("curl -fsS localhost:{port}")), "page");
            case.stdout(&format!("kill $(lsof -ti:{port})"));
            wait_until("it to go", || case.job(&job)["background"].is_null());
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and Python"]
fn the_owner_can_publish_a_port_and_it_outlasts_the_server() {
    at(
        BOTH,
        |builder| builder,
        |case| {
            let port =
                listening_port(case, &case.shell(&format!("printf page >index.html; {SERVER} &")));
            case.post(&case.session_path("/publish"), json!({"port": port}))
                .error(403, "forbidden");
            let cli = case.host.runward(&["publish", &port.to_string()]).output().unwrap();
            let url = String::from_utf8(cli.stdout).unwrap();
            case.server.end_with(rustix::process::Signal::KILL);
            assert_eq!(
                case.api.agent.get(url.trim()).call().unwrap().body_mut().read_to_string().unwrap(),
                "page"
            );
        },
    );
}
