//! Server-sent events.

use std::io::{BufRead, BufReader, Read};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::wire::Request;
use super::{Wire, numbers};
use crate::harness::Server;

#[derive(Default)]
struct Event {
    id: String,
    name: String,
    data: Value,
}

impl Event {
    fn text(&self, stream: &str) -> &str {
        let is_wanted = self.name == "output" && self.data["stream"] == stream;
        if is_wanted { self.data["text"].as_str().unwrap() } else { "" }
    }
}

fn subscribe(request: Request) -> impl Iterator<Item = Event> {
    let reply = request.send();
    assert_eq!((reply.status, reply.header("content-type")), (200, Some("text/event-stream")));
    let mut lines = BufReader::new(reply).lines().map(Result::unwrap);
    std::iter::from_fn(move || {
        let mut event = Event::default();
        loop {
            match lines.next()?.split_once(": ") {
                Some(("id", id)) => event.id = id.to_owned(),
                Some(("event", name)) => event.name = name.to_owned(),
                Some(("data", data)) => event.data = serde_json::from_str(data).unwrap(),
                None if !event.name.is_empty() => return Some(event),
                _ => {}
            }
        }
    })
}

fn text_of(events: &[Event], stream: &str) -> String {
    events.iter().map(|event| event.text(stream)).collect()
}

#[test]
fn a_slow_reader_gets_every_byte_once_and_does_not_hold_the_job_up() {
    let server = Server::start();
    // Ten rounds are more than the sockets' buffers can take.
    let command = "read; for round in $(seq 10); do seq 200000; done";
    let job = server.job_path(json!({"command": command, "keep_stdin": true, "wait_secs": 0}));
    let events = subscribe(server.agent(&format!("GET {job}/events")));

    server.agent(&format!("POST {job}/stdin?close=true")).ok();
    server.agent(&format!("GET {job}/stderr?follow=exit")).send().bytes();
    assert_eq!(server.agent(&format!("GET {job}?max_output_bytes=0")).ok()["exit_code"], 0);

    let events: Vec<_> = events.collect();
    assert!(text_of(&events, "stdout") == numbers(200_000).repeat(10));
    let last = events.last().unwrap();
    assert_eq!((&*last.name, &last.data["exit_code"]), ("end", &json!(0)));
}

#[test]
fn the_server_stops_working_for_a_reader_that_does_not_read() {
    const OUTPUT_BYTES: usize = 4_000_000;
    let mut server = Server::start();
    let command = format!("yes 'a line of output' | head -c {OUTPUT_BYTES}");
    let job = server.job_path(json!({"command": command, "max_output_bytes": 0}));
    let request = || server.agent(&format!("GET {job}/events"));
    let mut stalled = request().start();
    // Serving a later reader to the end takes longer than filling the first reader's buffers.
    assert_eq!(text_of(&Vec::from_iter(subscribe(request())), "stdout").len(), OUTPUT_BYTES);

    // The kernel still delivers what the server had handed to it.
    server.end_with(Signal::KILL);
    let mut produced = Vec::new();
    stalled.read_to_end(&mut produced).unwrap();
    assert!((1..OUTPUT_BYTES / 8).contains(&produced.len()), "{} bytes", produced.len());
}

#[test]
fn a_reader_that_reconnects_after_every_event_gets_every_byte_once() {
    let server = Server::start();
    let job =
        server.job_path(json!({"command": "seq 50000 >&2 & seq 200000; wait", "wait_secs": 0}));
    let mut events: Vec<Event> = Vec::new();
    while events.last().is_none_or(|event| event.name != "end") {
        let last_id = events.last().map_or("", |event| &event.id);
        let request = server.agent(&format!("GET {job}/events")).header("last-event-id", last_id);
        events.push(subscribe(request).next().unwrap());
    }
    assert!(events.len() > 3, "the reader never had to resume in the middle");
    assert!(text_of(&events, "stdout") == numbers(200_000));
    assert!(text_of(&events, "stderr") == numbers(50_000));

    let garbled = server.agent(&format!("GET {job}/events")).header("last-event-id", "garbled");
    garbled.send().refused(400, "invalid_arguments", "`Last-Event-ID`");
}

#[test]
fn events_are_live_and_output_cannot_forge_one() {
    let server = Server::start();
    let job = server.job_path(json!({"command": "cat", "keep_stdin": true, "wait_secs": 0}));
    let mut events = subscribe(server.agent(&format!("GET {job}/events")));
    let forgery = "\n\nevent: end\rdata: {}\n\n";
    server.agent(&format!("POST {job}/stdin")).body(forgery).ok();
    assert_eq!(events.find(|event| event.name != "state").unwrap().text("stdout"), forgery);

    server.agent(&format!("POST {job}/stdin?close=true")).ok();
    assert_eq!(events.last().unwrap().data["execution_state"], "completed");
}

#[test]
fn the_query_chooses_clean_text_and_waiting_for_background_processes() {
    let server = Server::start();
    let command = r"mkfifo go; (read <go; echo late) & printf '\e[32mnow\e[0m\n'";
    let job = server.job_path(json!({"command": command}));
    let until_exit: Vec<_> = subscribe(server.agent(&format!("GET {job}/events"))).collect();
    assert_eq!(text_of(&until_exit, "stdout"), "\u{1b}[32mnow\u{1b}[0m\n");

    let until_closed =
        subscribe(server.agent(&format!("GET {job}/events?output=clean&follow=closed")));
    server.job_path(json!({"command": "echo >go"}));
    assert_eq!(text_of(&until_closed.collect::<Vec<_>>(), "stdout"), "now\nlate\n");
}
