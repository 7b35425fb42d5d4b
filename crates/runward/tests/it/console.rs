//! The web console. The scripts in interop/console drive Chromium, and make their own assertions.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::{Api, Host, RUNWARD, Server, repository, text};

fn in_browser(script: &str) {
    let host = Host::new();
    let mut node = host.program("node");
    node.arg(repository().join("interop/console").join(script)).env("RUNWARD", RUNWARD);
    let output = node.output().expect("node is installed");
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&said));
}

#[test]
#[ignore = "needs Chromium: run scripts/test-with-tools"]
fn the_owner_sees_output_diffs_and_plots_as_text_in_a_bounded_page() {
    in_browser("watching.js");
}

#[test]
#[ignore = "needs Chromium: run scripts/test-with-tools"]
fn the_owner_approves_opens_hosts_and_stops_jobs() {
    in_browser("steering.js");
}

#[test]
#[ignore = "needs Chromium: run scripts/test-with-tools"]
fn a_link_works_once_and_other_pages_are_powerless() {
    in_browser("access.js");
}

fn with_link_secret(server: &Server) -> Api {
    let link = server.owner_api.post("/api/v1/console/links", json!({})).ok();
    Api::new(&server.url, text(&link, "url").split_once('#').unwrap().1)
}

/// The operations that do not refuse this token outright.
fn open_to(api: &Api) -> Vec<String> {
    let description = api.request("GET", "/openapi.json").ok();
    let mut open = Vec::new();
    for (path, operations) in description["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let name = text(operation, "operationId");
            if operation.get("security").is_some() || name.starts_with("sign_") {
                continue;
            }
            let path = path.replace(['{', '}'], "");
            if api.try_bytes(&method.to_uppercase(), &path, b"").unwrap().0 != 403 {
                open.push(name.to_owned());
            }
        }
    }
    open.sort();
    open
}

#[test]
fn a_link_can_only_sign_in_and_a_credential_only_watch_answer_and_stop() {
    let server = Server::start();
    let link = with_link_secret(&server);
    assert_eq!(open_to(&link), [""; 0]);
    let signed_in = link.post("/api/v1/console/sign_in", json!({})).ok();
    link.post("/api/v1/console/sign_in", json!({})).error(401, "unauthenticated");

    let console = Api::new(&server.url, text(&signed_in, "credential"));
    assert_eq!(
        open_to(&console).join(" "),
        "allow_host answer_approval get_overview get_record get_stderr get_stdout get_timeline peek_output \
         publish_port stop_job watch_job"
    );
    let always = json!({"host": "example.com", "always": true});
    for (path, body) in [
        ("/api/v1/sessions/default/allow", always),
        ("/api/v1/console/sign_in", json!({})),
        ("/mcp", json!({})),
    ] {
        console.post(path, body).error(403, "forbidden");
    }
}

#[test]
fn an_agent_gets_nothing_from_the_consoles_routes() {
    let server = Server::start();
    let job_id = text(&server.shell("echo hi"), "job_id").to_owned();
    for name in ["links", "sign_in", "overview", "timeline", &format!("jobs/{job_id}")] {
        server.post(&format!("/api/v1/console/{name}"), json!({})).error(403, "forbidden");
    }
    server.post("/api/v1/console/output", json!({"job_id": job_id})).error(403, "forbidden");
}

#[test]
fn the_command_opens_a_private_file_or_else_prints_a_link_to_a_new_origin() {
    let host = Host::new();
    let printed = |browser: &str| {
        let output = host.runward(&["console"]).env("BROWSER", browser).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let links = ["", "false"].map(printed);
    assert!(links.iter().all(|link| link.contains(".localhost:") && link.contains("/console/#")));
    assert_ne!(links[0].split('.').next(), links[1].split('.').next());

    assert_eq!(printed("true"), "");
    let page = host.state.join("console.html");
    assert_eq!(page.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
#[ignore = "needs IPv6 on loopback"]
fn no_link_is_made_while_another_program_has_the_port_on_the_other_loopback_address() {
    let server = Server::start();
    let twin = format!("[::1]:{}", server.url.rsplit(':').next().unwrap());
    let squatter = TcpListener::bind(&twin).unwrap();
    server.owner_api.post("/api/v1/console/links", json!({})).error(422, "capability_unavailable");
    drop(squatter);
    with_link_secret(&server);
    assert!(TcpListener::bind(&twin).is_err());
}

#[test]
fn the_diff_of_a_write_has_its_secrets_masked() {
    let config = "[secrets.KEY]\nfrom_env = 'SOURCE'\ntenants = ['default']";
    let server = Server::builder().config(config).env("SOURCE", "open-sesame").start();
    server.write("settings", "key=open-sesame\n");
    let written = server.act("write_file", json!({"path": "settings", "content": "key=none\n"}));
    let path = format!("/api/v1/records/{}", text(&written, "action_id"));
    let record = server.request("GET", &path).ok();
    let diff = text(&record["changes"][0], "diff");
    assert!(diff.contains("\n-key=") && diff.contains("\n+key=none"), "{diff}");
    assert!(!record.to_string().contains("open-sesame"), "{record}");
}
