use serde_json::json;

use super::user::{Running, User};
use crate::harness::{Api, assert_fields, text};

#[test]
fn tokens_are_made_with_or_without_a_server_and_revoked_at_once() {
    let user = User::new();
    let early = user.cli(&["token", "create", "early"]).success();
    assert!(user.server_file().is_none());
    let _server = user.serve(&[]);
    let flags = ["--tenant", "team", "--no-native", "--max-sessions", "3", "--max-jobs", "5"];
    let late = user.cli(&[&["token", "create", "late"][..], &flags].concat()).success();

    let server = user.server_file().unwrap();
    let make_session = |printed: &str| {
        let api = Api::new(text(&server, "url"), printed.strip_suffix('\n').unwrap());
        api.post("/api/v1/sessions", json!({}))
    };
    assert_eq!(make_session(&early).ok()["tenant"], "early");
    assert_eq!(make_session(&late).ok()["tenant"], "team");
    let listed = json!({"name": "late", "native": false, "max_sessions": 3, "max_jobs": 5});
    assert_fields(&user.json(&["token", "list"])["tokens"][1], listed);

    assert_eq!(user.cli(&["token", "revoke", "early"]).success(), "");
    make_session(&early).error(401, "unauthenticated");
    let table = user.cli(&["token", "list"]).success();
    assert!(table.contains("late  team") && !table.contains("early"), "{table}");
}

#[test]
fn refusals_read_the_same_with_or_without_a_server() {
    let user = User::new();
    user.cli(&["token", "create", "ci"]).success();
    let refusals = || {
        [["create", "ci"], ["create", "owner"], ["create", "a b"], ["revoke", "a/b"]].map(|args| {
            let refused = user.cli(&["token", args[0], args[1]]);
            assert_eq!((refused.code, &*refused.stdout), (Some(1), ""));
            refused.stderr
        })
    };
    let without = refusals();
    let _server = user.serve(&[]);
    assert_eq!(refusals(), without);
}

#[test]
fn tokens_made_at_the_same_moment_are_all_kept() {
    let user = User::new();
    let makers = ["a", "b", "c", "d", "e", "f"]
        .map(|name| Running::spawn(&mut user.runward(&["token", "create", name])));
    makers.into_iter().for_each(|maker| drop(maker.finish().success()));
    assert_eq!(user.json(&["token", "list"])["tokens"].as_array().unwrap().len(), 6);
}
