//! Tokens, `Origin` and `Host`.

use serde_json::json;

use super::{RUN_SHELL, Wire, canary_job};
use crate::harness::Server;

#[test]
fn nothing_runs_without_a_right_token() {
    let server = Server::start();
    let token = &server.token;
    let run = || server.anonymous(RUN_SHELL).json(canary_job());

    let reply = run().send();
    assert_eq!(reply.header("www-authenticate"), Some("Bearer"));
    reply.refused_job(401, "unauthenticated", "no bearer token");
    for wrong in [
        format!("Basic {token}"),
        format!("Bearer {token}x"),
        format!("Bearer {}", &token[..token.len() - 1]),
        "Bearer ".to_owned(),
        token.to_owned(),
    ] {
        run().header("authorization", wrong).send().refused_job(401, "unauthenticated", "token");
    }
    server.assert_nothing_ran();

    run().header("authorization", format!("bearer {token}")).ok();
    assert!(server.file("canary").is_some());
}

#[test]
fn only_health_and_the_description_are_public() {
    let server = Server::start();
    assert_eq!(server.anonymous("GET /health").ok()["status"], "ok");
    let description = server.anonymous("GET /openapi.json").ok();

    let mut lines: Vec<_> =
        ["POST /mcp", "POST /mcp/default", "GET /nowhere", "PUT /"].map(str::to_owned).into();
    for (path, operations) in description["paths"].as_object().unwrap() {
        let path = path.replace("{session_id}", "default").replace("{job_id}", "job_x");
        let methods = operations.as_object().unwrap().keys();
        lines.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    lines.retain(|line| server.anonymous(line).send().status != 401);
    assert_eq!(lines, ["GET /health", "GET /openapi.json"]);
}

#[test]
fn the_agents_token_cannot_do_the_owners_work() {
    let server = Server::start();
    let directory = tempfile::tempdir().unwrap();
    let attach = json!({"workspace": directory.path()});

    server.agent("POST /api/v1/sessions").json(attach.clone()).send().refused(403, "forbidden", "");
    server.agent("POST /api/v1/shutdown").send().refused(403, "forbidden", "owner");
    assert_eq!(
        server.owner("POST /api/v1/sessions").json(attach).ok()["workspace_kind"],
        "attached"
    );
}

#[test]
fn the_session_header_confines_even_the_owner() {
    let server = Server::start();
    let session = server.in_new_session(json!({})).session;
    let narrowed = |line: &str| server.owner(line).header("runward-session", &session);

    narrowed(&format!("GET /api/v1/sessions/{session}")).ok();
    narrowed(RUN_SHELL).json(canary_job()).send().refused_job(404, "not_found", "default");
    narrowed("POST /api/v1/shutdown").send().refused(403, "forbidden", "owner");
    server.assert_nothing_ran();
}

#[test]
fn a_foreign_origin_or_host_is_refused_on_every_route() {
    let server = Server::start();
    let port = server.port();
    let foreign = [
        ("origin", "https://example.com".to_owned(), "`Origin`"),
        ("origin", "null".to_owned(), "`Origin`"),
        ("origin", format!("http://localhost:{}", port - 1), "`Origin`"),
        ("origin", format!("http://localhost.example.com:{port}"), "`Origin`"),
        ("host", format!("example.com:{port}"), "`Host`"),
        ("host", format!("127.0.0.1.example.com:{port}"), "`Host`"),
        ("host", format!("example.com@localhost:{port}"), "`Host`"),
        ("host", String::new(), "`Host`"),
    ];
    for (name, value, cause) in foreign {
        let send = |line| server.agent(line).header(name, &value).json(canary_job()).send();
        send(RUN_SHELL).refused_job(403, "forbidden", cause);
        for line in ["GET /health", "GET /openapi.json", "POST /mcp", "GET /nowhere", "OPTIONS /"] {
            send(line).refused(403, "forbidden", cause);
        }
    }
    let rebound = server.agent(RUN_SHELL).header("host", "example.com").json(canary_job());
    rebound.header("origin", "http://example.com").send().refused_job(403, "forbidden", "`Host`");
    server.assert_nothing_ran();
}

#[test]
fn the_servers_own_names_are_accepted() {
    let server = Server::start();
    let own = ["localhost", "127.0.0.1", "[::1]"].map(|name| format!("{name}:{}", server.port()));
    let through_a_tunnel = "localhost:9".to_owned();
    for host in own.iter().chain([&through_a_tunnel]) {
        let request = server.anonymous("GET /openapi.json").header("host", host);
        let description = request.header("origin", format!("http://{host}")).ok();
        assert_eq!(description["servers"], json!([{"url": format!("http://{host}")}]));
    }
}

#[test]
fn a_proxys_address_is_accepted_and_described() {
    let server = Server::builder().args(&["--public-url", "https://run.example.com/"]).start();
    let request = || server.anonymous("GET /openapi.json").header("host", "run.example.com");

    let description = request().header("origin", "https://run.example.com").ok();
    assert_eq!(description["servers"], json!([{"url": "https://run.example.com"}]));
    request().header("origin", "https://example.com").send().refused(403, "forbidden", "`Origin`");
}
