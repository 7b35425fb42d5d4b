//! Every fenced block of the manual is TOML, which is loaded as a configuration, or has a row in one of two tables.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::process::Command;

use regex::Regex;
use runward_engine::Config;
use serde_json::{Value, json};

use super::{Block, pages};
use crate::cli::user::Editor;
use crate::harness::{
    GATE, Host, RUNWARD, Server, assert_fields, repository, text, tool, wait_for, wait_until,
};
use crate::mcp::peer::Peer;
use crate::runners::site::is_online;

/// A page, words that pick its blocks, and why those cannot run here.
const NOT_RUN: &[(&str, &str, &str)] = &[
    ("README.md", "cargo install", "it builds the project and runs this test"),
    ("docs/figures.md", "SOAK_JOBS", "it is the long form of a test in this suite"),
    ("docs/figures.md", "compare.py", "it is the long form of a test in this suite"),
    ("docs/images.md", "runward run --image", "it pulls from a public registry"),
    ("docs/install.md", "docker ", "it needs Docker"),
    ("docs/mcp.md", "claude mcp add", "it needs Claude Code"),
    ("docs/pools.md", "nomad namespace", "it needs a Nomad cluster with ACLs"),
    ("docs/seatbelt.md", "seatbelt::", "it needs a Mac"),
    ("docs/ssh.md", "\"resource\"", "it needs the SSH host that it names"),
];

/// Gets a new server and a block's text.
type Trial = fn(&Server, &str);

/// A page, words that pick its block, and how that is tried.
const RUN: &[(&str, &str, Trial)] = &[
    ("docs/guide-agents.md", "runward run -c", |server, example| {
        shell(
            server,
            "git init -q; git -c user.name=t -c user.email=t@example.com commit -qm first --allow-empty",
        );
        server.write("README.md", "mine\n");
        assert_says(&shell(server, example), &["\n mine\n+", " first\n", "modified  README.md"]);
        assert_eq!(server.file("README.md").unwrap(), "mine\n");
    }),
    ("README.md", "runward setup", |server, example| {
        assert_says(&shell(server, example), &["In force: Claude Code"]);
    }),
    ("README.md", "[changed]", |server, example| {
        server.write("plan.md", "");
        let shown = Peer::http(server, "/mcp").shell("rm plan.md").text;
        assert!(shown.contains(example.lines().last().unwrap().trim()), "{shown}");
    }),
    ("docs/agents.md", "runward setup", |server, example| {
        assert_says(&shell(server, example), &["In force: Claude Code", "its own shell again"]);
    }),
    ("docs/guide-agents.md", "runward setup", |server, example| {
        assert_says(&shell(server, example), &["Commands can run", "In force: Claude Code"]);
    }),
    ("docs/guide-programs.md", "greet.sh", |server, example| {
        assert_eq!(python(server, example), "completed 3 hello\n");
    }),
    ("docs/guide-programs.md", "http.server", |server, example| {
        assert_eq!(python(server, example), "it works\n");
    }),
    ("docs/guide-programs.md", "ledger.txt", |server, example| {
        assert_eq!(python(server, example), "paid\n");
    }),
    ("docs/guide-programs.md", "session.undo", |server, example| {
        let listed = "[{'path': 'runward-demo.txt', 'change': 'created'}]\n";
        assert_eq!(python(server, example), listed);
        assert_eq!(server.file("runward-demo.txt"), None);
    }),
    ("docs/guide-programs.md", "first.snapshot", |server, example| {
        assert_eq!(python(server, example), "prepared task 0\nprepared task 1\n");
    }),
    ("docs/guide-programs.md", "/run_shell", |server, example| {
        assert_says(&shell(server, example), &[r#""stdout":"hello\n""#]);
    }),
    ("README.md", "import runward", |server, example| assert_eq!(python(server, example), "42\n")),
    ("README.md", "import {", |server, example| assert_eq!(node(server, example), "42\n")),
    ("docs/libraries.md", "runward.connect()", |server, example| {
        assert_eq!(python(server, example), "1\n2\n3\nHELLO\ndraft\nready\n");
    }),
    ("docs/libraries.md", "asyncio", |server, example| {
        assert_eq!(python(server, example), "['0\\n', '1\\n', '4\\n']\n");
    }),
    ("docs/libraries.md", "import {", |server, example| {
        assert_eq!(node(server, example), "1\n2\n3\nHELLO\n");
    }),
    ("docs/approvals.md", "runward deny", |server, example| {
        let removal = json!({"command": "rm -r src"});
        let asked = server.send("run_shell", removal.clone()).error(403, "approval_required");
        shell(server, &format!("ID={}\n{example}", text(&asked, "approval_id")));
        server.send("run_shell", removal).error(403, "policy_denied");
    }),
    ("docs/approvals.md", "runward revoke", |server, example| {
        shell(
            server,
            "runward allow packages.example.com --session default; runward publish 5173 --session default",
        );
        let said = shell(server, &format!("SESSION=default\n{example}"));
        assert_says(&said, &["revoked host", "revoked port 5173", "ended session default"]);
    }),
    ("docs/approvals.md", "runward grant --", |server, example| {
        let _agent = UnixListener::bind(server.host.home.join("agent")).unwrap();
        server.write("token.txt", "open-sesame\n");
        let said = shell(server, &format!("export SSH_AUTH_SOCK=~/agent\n{example}"));
        assert_says(&said, &["lent the SSH agent", "lent the credential"]);
    }),
    ("docs/security.md", "runward allow --read", |server, example| {
        let said = shell(server, &format!("mkdir ~/datasets ~/notes\n{example}"));
        assert_says(
            &said,
            &["/datasets to session", "/feature to session", "/notes to every session in"],
        );
    }),
    ("docs/changes.md", "runward undo", |server, example| {
        ["notes.txt", "plan.md"].into_iter().for_each(|name| server.write(name, "foo\n"));
        assert_says(&shell(server, example), &["-foo\n+bar\n", "created   plan.md"]);
        assert_eq!(shell(server, "cat notes.txt plan.md"), "foo\nfoo\n");
    }),
    ("docs/cli.md", "make test", |server, example| {
        server.write("Makefile", "test:\n\t@echo all passed\n");
        server.write("src/main.c", "");
        let said = shell(server, &format!("{example}tar tzf src.tar.gz"));
        assert_says(&said, &["all passed\n", "src/main.c\n"]);
    }),
    ("docs/embedded.md", "mkdir -p logs", |server, example| {
        assert_eq!(server.act("exec", parse(example))["stdout"], "run.log\n");
    }),
    ("docs/http.md", "/run_shell", |server, example| {
        let places = format!("URL={} STATE_DIR=~/.local/state/runward", server.url);
        let reply = parse(&shell(server, &format!("{places}\n{example}")));
        assert_eq!(reply["execution_state"], "completed", "{reply}");
    }),
    ("docs/http.md", "\"type\": \"error\"", |server, example| {
        let refusal = server.send("run_shell", json!({"command": "true", "wait_secs": 301}));
        assert_fields(&refusal.body, parse(example));
    }),
    ("docs/jobs.md", "\"pattern\"", |server, example| {
        let job = server.start(&format!("{GATE}; echo listening on 5173; sleep 300"));
        server.open_gate();
        let mut request = parse(example);
        // Only the values that a reader would copy from an earlier reply are replaced.
        for (name, value) in request["jobs"][0].as_object_mut().unwrap() {
            *value = job[name].clone();
        }
        assert_eq!(server.act("observe_jobs", request)["wake_reason"], "pattern");
    }),
    ("docs/jobs.md", "\"background\"", |server, example| {
        let listed = listening_process(server, 0);
        let names = |entry: &Value| Vec::from_iter(entry.as_object().unwrap().keys().cloned());
        assert_eq!(names(&parse(&format!("{{{example}}}"))["background"][0]), names(&listed));
    }),
    ("docs/mcp.md", "mcpServers", start_as_an_editor_would),
    ("docs/mcp.md", "[stderr]", |server, example| {
        let line = "echo 3 passed, 1 failed; echo test_parse: expected 2, got 3 >&2; exit 1";
        let varying = Regex::new(r"job_id=\w+|sandbox=\w+|\d+ms").unwrap();
        let shown = Peer::http(server, "/mcp").shell(line).text;
        assert_eq!(varying.replace_all(example, "_"), varying.replace_all(&shown, "_"));
    }),
    ("docs/metrics.md", "curl ", |server, example| {
        assert_says(&shell(server, example), &["runward_sessions{place=\"server\"} 1\n"]);
    }),
    ("docs/output.md", "left out", |server, example| {
        let capped = server.shell_with("seq 1000000", json!({"max_output_bytes": 80}));
        assert_eq!(capped["stdout"], example);
    }),
    ("docs/policy.md", "policy check", |server, example| {
        assert_says(&shell(server, example), &["recursive-removal", "ask `git -C app push`"]);
    }),
    ("docs/runners.md", "runward runner", |server, example| {
        let here = example.replace("https://runward.example.com", &server.url);
        shell(server, &here.replace("/srv/work", ". &"));
        wait_until("the runner to join", || is_online(server, "build-1"));
    }),
    ("docs/security.md", "runward allow packages", |server, example| {
        listening_process(server, 5173);
        let said = shell(server, example);
        assert_says(&said, &["opened packages.example.com", "opened 127.0.0.1:5432"]);
        assert!(fs::read_to_string(&server.host.config).unwrap().contains("*.example.org"));
        let url = said.lines().find(|line| line.starts_with("http://127.0.0.1:")).unwrap();
        wait_until("the page", || {
            server.agent.get(url).call().is_ok_and(|page| page.status() == 200)
        });
    }),
    ("docs/wasm.md", "wasm_path", |server, example| {
        let add = r#"(func (export "add") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1)))"#;
        let module =
            format!(r#"(module (memory (export "memory") 1) (func (export "_start")) {add})"#);
        for path in ["tools/count.wasm", "maths.wasm"] {
            server.write(path, wat::parse_str(&module).unwrap());
        }
        let replies: Vec<_> = example.lines().map(|line| server.act("exec", parse(line))).collect();
        replies.iter().for_each(|reply| assert_eq!(reply["exit_code"], 0, "{reply}"));
        assert_eq!(replies[1]["stdout"], "5\n");
    }),
];

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {json}"))
}

#[track_caller]
fn assert_says(said: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(said.contains(part), "no {part:?} in {said}"));
}

/// As for a reader who has installed runward, and whose server has the default state directory.
fn as_a_reader(host: &Host, program: &str) -> Command {
    let (bin, states) = (host.root.join("bin"), host.home.join(".local/state"));
    if !bin.exists() {
        [&bin, &states].into_iter().for_each(|directory| fs::create_dir_all(directory).unwrap());
        symlink(RUNWARD, bin.join("runward")).unwrap();
        symlink(&host.state, states.join("runward")).unwrap();
        fs::write(host.home.join(".curlrc"), "silent\nshow-error\nfail\n").unwrap();
    }
    let mut command = host.program(program);
    command.env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
    command.env_remove("RUNWARD_STATE_DIR");
    command
}

/// Returns both streams. Every command of the script must succeed.
#[track_caller]
fn shell(server: &Server, script: &str) -> String {
    let script = script.replace("localhost:7077", server.url.trim_start_matches("http://"));
    // Not a pipe, which what the script leaves running would hold open.
    let path = server.host.root.join("said");
    let file = File::create(&path).unwrap();
    let mut bash = as_a_reader(&server.host, "bash");
    bash.args(["-euo", "pipefail", "-c", &script]).stdout(file.try_clone().unwrap()).stderr(file);
    let status = bash.status().unwrap();
    let said = fs::read_to_string(path).unwrap();
    assert!(status.success(), "{script}\n{said}");
    said
}

fn python(server: &Server, example: &str) -> String {
    server.write("example.py", example);
    shell(server, &format!("{} example.py", tool("venv/bin/python").display()))
}

fn node(server: &Server, example: &str) -> String {
    server.write("example.mjs", example);
    let library = repository().join("sdk/typescript");
    let install = format!("mkdir node_modules; ln -s {} node_modules/runward", library.display());
    shell(server, &format!("{install}; node example.mjs"))
}

/// Starts a web server in the session, and returns its entry in `background`.
fn listening_process(server: &Server, port: u16) -> Value {
    let job = server.shell(&format!("python3 -m http.server --bind 127.0.0.1 {port} &"));
    wait_for("its port", || {
        Some(server.job(&job)["background"][0].take()).filter(|seen| seen["ports"].is_array())
    })
}

fn start_as_an_editor_would(server: &Server, example: &str) {
    let workspace = server.host.workspace.to_str().unwrap();
    let entry = &parse(&example.replace("/path/to/project", workspace))["mcpServers"]["runward"];
    let mut command = as_a_reader(&server.host, text(entry, "command"));
    command.args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    let ran = Editor::open(&mut command).call("run_shell", json!({"command": "pwd"}));
    assert_eq!(ran["stdout"], format!("{workspace}\n"));
}

/// Each block with its page's name.
fn blocks(is_wanted: impl Fn(&Block) -> bool) -> Vec<(String, String)> {
    let all = pages()
        .into_iter()
        .flat_map(|page| page.blocks.into_iter().map(move |block| (page.name.clone(), block)));
    all.filter(|(_, block)| is_wanted(block)).map(|(page, block)| (page, block.text)).collect()
}

fn picked(page: &str, words: &str) -> Vec<String> {
    let all = blocks(|block| block.language != "toml" && block.text.contains(words));
    all.into_iter().filter(|(name, _)| name == page).map(|(_, example)| example).collect()
}

#[test]
fn each_example_is_run_or_has_a_reason_not_to_be() {
    let run = RUN.iter().map(|(page, words, _)| (*page, *words));
    let rows: Vec<_> = run.chain(NOT_RUN.iter().map(|(page, words, _)| (*page, *words))).collect();
    for (name, example) in blocks(|block| block.language != "toml") {
        let fitting = rows.iter().filter(|(page, words)| *page == name && example.contains(words));
        assert_eq!(fitting.count(), 1, "rows of RUN and NOT_RUN for this in {name}:\n{example}");
    }
    for (page, words) in rows {
        assert!(!picked(page, words).is_empty(), "{page} has no example with `{words}`");
    }
}

/// They are loaded and not served, since a server would call the hosts that they name.
#[test]
fn each_toml_example_is_a_valid_configuration() {
    let (host, examples) = (Host::new(), blocks(|block| block.language == "toml"));
    assert!(!examples.is_empty());
    for (page, example) in examples {
        fs::write(&host.config, example).unwrap();
        Config::load(&host.config, true).unwrap_or_else(|error| panic!("{page}: {error}"));
    }
}

#[test]
#[ignore = "needs curl, make, Python and Node: run scripts/test-with-tools"]
fn the_examples_do_what_the_manual_says() {
    for (page, words, trial) in RUN {
        for example in picked(page, words) {
            println!("{page}: {words}");
            trial(&Server::start(), &example);
        }
    }
}
