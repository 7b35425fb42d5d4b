//! Agreement with Node. Each case in the text files is a name, a program, its exit code and its stdout. They are
//! checked against us always, and against a real Node by `scripts/test-with-tools`.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{assert_prints, exec};
use crate::harness::{Host, Server, repository, text, tool};

const FILES: [&str; 3] =
    [include_str!("console.txt"), include_str!("events.txt"), include_str!("library.txt")];
/// These two hold for Node 22 only.
const STREAMS: &str = include_str!("streams.txt");
const PACKAGES: &str = include_str!("packages.txt");
const STDIN: &str = "one\r\ntwö\n\nlast";

/// The exit code, stdout and stderr.
type Outcome = (i64, String, String);

/// `run` takes a new directory's name and a program.
fn check_cases(files: &[&str], run: impl Fn(&str, &str) -> Outcome) {
    let cases = files.iter().flat_map(|file| file.strip_prefix("=== ").unwrap().split("\n=== "));
    let mut failures = String::new();
    for (index, case) in cases.enumerate() {
        let (name, rest) = case.split_once('\n').unwrap();
        let (program, expected) = rest.split_once("--- exit ").unwrap();
        let (code, stdout, stderr) = run(&format!("case{index}"), program);
        if format!("{code}\n{stdout}").trim_end() != expected.trim_end() {
            failures += &format!("=== {name}: exit {code}\n{stdout}{stderr}");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

fn run_ours(server: &Server, directory: &str, program: &str) -> Outcome {
    server.write(&format!("{directory}/keep"), "");
    let entry = format!("{directory}/case.js");
    let call = json!({
        "files": {&entry: program}, "entry": entry, "cwd": directory, "stdin": STDIN, "output": "exact",
        "max_output_bytes": 1 << 20,
    });
    let output = exec(server, call);
    let code = output["exit_code"].as_i64().unwrap_or(-1);
    (code, text(&output, "stdout").into(), text(&output, "stderr").into())
}

fn run_node(node: &Path, host: &Host, directory: &str, program: &str) -> Outcome {
    let (stdin, directory) = (host.workspace.join("stdin"), host.workspace.join(directory));
    std::fs::write(&stdin, STDIN).unwrap();
    std::fs::create_dir(&directory).unwrap();
    std::fs::write(directory.join("case.js"), program).unwrap();
    let mut node = Command::new(node);
    node.arg("case.js").current_dir(directory).env("LC_ALL", "en_US.UTF-8");
    let output = node.stdin(File::open(&stdin).unwrap()).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code().unwrap().into(), stdout, stderr)
}

fn run_node_22(host: &Host, directory: &str, program: &str) -> Outcome {
    run_node(&tool("node/bin/node"), host, directory, program)
}

#[test]
fn the_cases_hold_for_us() {
    let server = Server::start();
    let files = [&FILES[..], &[STREAMS]].concat();
    check_cases(&files, |directory, program| run_ours(&server, directory, program));
}

#[test]
#[ignore = "needs Node 20.19 or 22"]
fn the_cases_hold_for_node() {
    let host = Host::new();
    check_cases(&FILES, |directory, program| run_node("node".as_ref(), &host, directory, program));
}

#[test]
#[ignore = "needs Node 22: run scripts/test-with-tools"]
fn streams_emit_their_events_in_the_order_of_node() {
    let (server, host) = (Server::start(), Host::new());
    check_cases(&[STREAMS], |directory, program| run_node_22(&host, directory, program));
    let program = include_str!("stream_orders.js");
    let ours = run_ours(&server, "orders", program);
    let theirs = run_node_22(&host, "orders", program);
    assert_eq!((ours.0, theirs.0), (0, 0), "{}{}", ours.2, theirs.2);
    for (ours, theirs) in ours.1.lines().zip(theirs.1.lines()) {
        assert_eq!(ours, theirs);
    }
    assert_eq!([ours.1.lines().count(), theirs.1.lines().count()], [2000; 2]);
}

#[test]
#[ignore = "needs Node 22 and the packages of interop/packages: run scripts/test-with-tools"]
fn popular_packages_give_the_results_of_node() {
    let (server, host) = (Server::start(), Host::new());
    for workspace in [&server.host.workspace, &host.workspace] {
        let mut copy = Command::new("cp");
        copy.arg("-R").arg(tool("packages/node_modules")).arg(workspace);
        assert!(copy.status().unwrap().success());
    }
    check_cases(&[PACKAGES], |directory, program| run_node_22(&host, directory, program));
    check_cases(&[PACKAGES], |directory, program| run_ours(&server, directory, program));
}

#[test]
#[ignore = "needs the packages of interop/package.json"]
fn real_packages_run_from_node_modules() {
    let server = Server::start();
    let installed = repository().join("interop/node_modules");
    let target = server.host.workspace.join("node_modules");
    std::fs::create_dir(&target).unwrap();
    let packages = ["lodash", "semver", "js-yaml"].map(|name| installed.join(name));
    assert!(Command::new("cp").arg("-R").args(packages).arg(target).status().unwrap().success());
    let code = r#"
        import _ from 'lodash'; import { satisfies } from 'semver'; import { load } from 'js-yaml';
        const data = load('a: &x [1, {b: null}]\nc: *x\ntext: |\n  é\n');
        console.log(data, _.isEqual(_.cloneDeep(data), data), _.template('<%= n %>!')({ n: 1 }));
        console.log(require('lodash/fp').map(_.camelCase)(['a b']), _.groupBy([1.5, 2, 1], Math.floor));
        console.log(satisfies('1.4.0', '^1.2 || 3.x'), require('semver/functions/inc')('1.2.3', 'minor'));
        console.log(require('js-yaml').dump({ k: ['true', 2] }));
        _.debounce(() => console.log('later'), 1)();"#;
    let expected = "{ a: [ 1, { b: null } ], c: [ 1, { b: null } ], text: 'é\\n' } true 1!\n\
        [ 'aB' ] { '1': [ 1.5, 1 ], '2': [ 2 ] }\ntrue 1.3.0\nk:\n  - 'true'\n  - 2\n\nlater\n";
    assert_prints(&server, code, expected);
}
