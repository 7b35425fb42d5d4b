//! The web console. The scripts in interop/console drive a browser, and make their own assertions.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::harness::{Api, Host, RUNWARD, Server, repository, text};

fn in_chromium(script: &str) {
    in_browser("chromium", script);
}

fn in_browser(browser: &str, script: &str) {
    let host = Host::new();
    let mut node = host.program("node");
    node.arg(repository().join("interop/console").join(script)).env("RUNWARD", RUNWARD);
    node.env("CONSOLE_BROWSER", browser);
    let output = node.output().expect("node is installed");
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&said));
}

#[test]
#[ignore = "needs Chromium: run scripts/test-with-tools"]
fn the_owner_sees_output_diffs_and_plots_as_text_in_a_bounded_page() {
    in_chromium("watching.js");
}

#[test]
#[ignore = "needs Chromium: run scripts/test-with-tools"]
fn the_owner_approves_opens_hosts_and_stops_jobs() {
    in_chromium("steering.js");
}

#[test]
#[ignore = "needs Chromium: run scripts/test-with-tools"]
fn a_link_works_once_and_other_pages_are_powerless() {
    in_chromium("access.js");
}

#[test]
#[ignore = "needs Chromium: run scripts/test-with-tools"]
fn long_and_live_logs_can_be_read_searched_and_saved() {
    in_chromium("logs.js");
}

#[test]
#[ignore = "needs Chromium: run scripts/test-with-tools"]
fn an_entry_can_be_found_and_the_address_leads_back_to_it() {
    in_chromium("finding.js");
}

#[test]
#[ignore = "needs Chromium: run scripts/test-with-tools"]
fn the_owner_reviews_and_undoes_changes() {
    in_chromium("changes.js");
}

#[test]
#[ignore = "needs Chromium: run scripts/test-with-tools"]
fn servers_are_listed_with_their_ports() {
    in_chromium("servers.js");
}

#[test]
#[ignore = "needs Chromium: run scripts/test-with-tools"]
fn a_session_on_a_runner_is_like_any_other() {
    in_chromium("runner.js");
}

#[test]
#[ignore = "needs Chromium: run scripts/test-with-tools"]
fn the_main_flow_works_in_chromium() {
    in_chromium("main-flow.js");
}

#[test]
#[ignore = "needs Firefox: run scripts/test-with-tools"]
fn the_main_flow_works_in_firefox() {
    in_browser("firefox", "main-flow.js");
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
fn a_link_can_only_sign_in_and_a_credential_only_watch_answer_stop_and_undo() {
    let server = Server::start();
    let link = with_link_secret(&server);
    assert_eq!(open_to(&link), [""; 0]);
    let signed_in = link.post("/api/v1/console/sign_in", json!({})).ok();
    link.post("/api/v1/console/sign_in", json!({})).error(401, "unauthenticated");

    let console = Api::new(&server.url, text(&signed_in, "credential"));
    assert_eq!(
        open_to(&console).join(" "),
        "allow_host answer_approval find_in_output get_overview get_record get_screen get_stderr get_stdout \
         get_timeline peek_changes peek_output publish_port revoke_grant stop_job undo_as_owner watch_job"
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
    for (path, body) in [
        ("console/output", json!({"job_id": job_id})),
        ("console/find", json!({"job_id": job_id, "stream": "stdout", "text": "hi"})),
        ("console/sessions/default/changes", json!({})),
        ("console/sessions/default/undo", json!({"id": job_id})),
        ("stop_job", json!({"job_id": job_id, "by_user": true})),
    ] {
        server.post(&format!("/api/v1/{path}"), body).error(403, "forbidden");
    }
    server.request("GET", &format!("/api/v1/console/jobs/{job_id}/screen")).error(403, "forbidden");
    server.send("undo", json!({"all_sessions": true})).error(403, "forbidden");
    let timeline = server.owner_api.post("/api/v1/console/timeline", json!({})).ok();
    let claim = &timeline["entries"][0];
    assert_eq!((text(claim, "action"), &claim["by_user"]), ("undo", &json!(false)));
}

fn console_path(session: &Api, rest: &str) -> String {
    format!("/api/v1/console/sessions/{}/{rest}", session.session)
}

fn overview(server: &Server) -> Value {
    server.owner_api.post("/api/v1/console/overview", json!({})).ok()
}

#[test]
fn a_preview_shows_what_its_undo_takes_back() {
    for (include_shared, restored, change) in
        [(false, Some("mine\n"), "modified"), (true, None, "created")]
    {
        let server = Server::start();
        let job = server.shell("sleep 900 &");
        server.write("file", "mine\n");
        server.shell("echo theirs >file");
        let post = |rest, body| server.owner_api.post(&console_path(&server, rest), body).ok();
        let request = json!({"since": job["job_id"], "include_shared": include_shared});
        let mut with_diff = request.clone();
        with_diff["diff"] = true.into();
        let file = &post("changes", with_diff)["files"][0];
        assert_eq!((text(file, "change"), &file["undoable"]), (change, &json!(true)));
        assert_eq!(text(file, "diff").contains("\n-mine\n"), restored.is_some(), "{file}");
        post("undo", request);
        assert_eq!(server.file("file").as_deref(), restored);
    }
}

#[test]
fn an_ended_session_has_changes_only_if_it_tracked_them() {
    for (configured, asked) in [(true, Some(false)), (false, None), (false, Some(true))] {
        let server = Server::builder().config(&format!("track_changes = {configured}")).start();
        let fields = json!({"workspace": server.host.workspace, "track_changes": asked});
        let ended = server.owner_api.in_new_session(fields);
        ended.shell("touch made");
        ended.request("DELETE", &ended.session_path("")).ok();
        let (reply, tracked) =
            (ended.post(&console_path(&ended, "changes"), json!({})), asked == Some(true));
        if tracked {
            assert_eq!(reply.ok()["files"][0]["path"], "made");
        } else {
            reply.error(422, "capability_unavailable");
        }
        let overview = overview(&server);
        let is_it = |it: &&Value| it["session_id"] == ended.session;
        let record = overview["ended_sessions"].as_array().unwrap().iter().find(is_it).unwrap();
        assert_eq!(record["track_changes"], tracked);
        let mut live = overview["sessions"].as_array().unwrap().iter();
        assert_eq!(live.any(|it| it["client"] == "console"), tracked);
    }
}

#[test]
fn the_undo_of_an_ended_session_is_booked_to_the_owner_and_no_agent() {
    let server = Server::start();
    let (owner, workspace) = (&server.owner_api, &server.host.workspace);
    owner.in_new_session(json!({"workspace": workspace, "client": "console"}));
    let ended = owner.in_new_session(json!({"workspace": workspace}));
    let job = ended.shell("touch made");
    ended.request("DELETE", &ended.session_path("")).ok();
    let undone = owner.post(&console_path(&ended, "undo"), json!({"id": job["job_id"]})).ok();
    let record = owner.request("GET", &format!("/api/v1/records/{}", text(&undone, "action_id")));
    assert_eq!((text(&record.ok(), "tenant"), server.file("made")), ("owner", None));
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

#[test]
fn a_secret_that_is_drawn_in_pieces_is_masked_on_the_screen() {
    let config = "[secrets.KEY]\nfrom_env = 'SOURCE'\ntenants = ['default']";
    let server = Server::builder().config(config).env("SOURCE", "open-sesame").start();
    let command = r"printf 'key: open-sXsame\b\b\b\b\be'";
    let job = server.act("run_shell", json!({"command": command, "pty": true}));
    let path = format!("/api/v1/console/jobs/{}/screen", text(&job, "job_id"));
    let screen = server.owner_api.request("GET", &path).ok();
    let shown = text(&screen, "text");
    assert!(shown.starts_with("key: ") && !shown.contains("same"), "{shown}");
}
