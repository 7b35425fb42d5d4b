//! The engine's figures in Prometheus's text format. Every label's value is one of a few fixed words.

use std::fmt::Display;

use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use runward_engine::{Distribution, Metrics};
use runward_protocol::Stream;

use crate::call::Call;
use crate::failure::Answer;

const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub async fn get(call: Call) -> Answer {
    let metrics = call.app.engine.metrics(&call.caller)?;
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], render(metrics)).into_response())
}

fn render(metrics: Metrics) -> String {
    let closed = metrics.closed_jobs;
    [
        labelled(
            ("runward_open_jobs", "gauge"),
            "Jobs that wait, run, or may still have processes.",
            ("state", metrics.open_jobs),
        ),
        labelled(
            ("runward_closed_jobs_total", "counter"),
            "Jobs that are over and have no process left.",
            ("state", closed.by_state),
        ),
        histogram(
            "runward_job_queue_wait_seconds",
            "How long closed jobs waited to start.",
            &closed.queue_wait,
        ),
        histogram(
            "runward_job_duration_seconds",
            "How long the commands of closed jobs ran.",
            &closed.duration,
        ),
        labelled(
            ("runward_job_output_bytes_total", "counter"),
            "Bytes that closed jobs wrote, stored or not.",
            ("stream", Stream::BOTH.map(Stream::as_str).into_iter().zip(closed.output_bytes)),
        ),
        labelled(
            ("runward_sessions", "gauge"),
            "Sessions, by where they run.",
            ("place", [("server", metrics.local_sessions), ("runner", metrics.runner_sessions)]),
        ),
        labelled(
            ("runward_runners", "gauge"),
            "Runners that the server lists.",
            ("state", [("online", metrics.online_runners), ("offline", metrics.offline_runners)]),
        ),
    ]
    .concat()
}

fn heading(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")
}

fn labelled(
    (name, kind): (&str, &str),
    help: &str,
    (label, samples): (&str, impl IntoIterator<Item = (impl Display, u64)>),
) -> String {
    let lines =
        samples.into_iter().map(|(word, value)| format!("{name}{{{label}=\"{word}\"}} {value}\n"));
    heading(name, kind, help) + &lines.collect::<String>()
}

fn histogram(name: &str, help: &str, values: &Distribution) -> String {
    let seconds = |ms: u64| ms as f64 / 1000.0;
    let Distribution { at_most, count, sum_ms } = values;
    let finite = at_most.iter().map(|(bound, count)| (seconds(*bound).to_string(), count));
    let buckets = finite.chain([("+Inf".to_owned(), count)]);
    let mut text = heading(name, "histogram", help);
    text.extend(buckets.map(|(bound, count)| format!("{name}_bucket{{le=\"{bound}\"}} {count}\n")));
    text + &format!("{name}_sum {}\n{name}_count {count}\n", seconds(*sum_ms))
}
