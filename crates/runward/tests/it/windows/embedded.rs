//! The embedded shell, whose children are threads here.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{Site, Wine};
use crate::embedded::shell::differential::{CONFIG, Subject, cases, compare, process_cases};
use crate::embedded::shell::{assert_prints, assert_says, exec, run};
use crate::harness::{GATE, assert_fields};

/// How the lines begin that cannot agree with Linux. Those with `ln -s` or `mkfifo` are refused instead.
const DIFFERENT: [&str; 7] = [
    // Modes.
    "echo 'echo hi' > s.sh; ./s.sh",
    "umask 077; echo s > secret",
    "chmod +x src/a.py; chmod 600",
    "t=$(mktemp -p .); echo ${#t}",
    "mkdir one two; echo 'echo two'",
    // A name that is not UTF-8.
    r#"x=$'\xff\xfe'; echo "$x" > "n$x""#,
    // Wine gives a new directory the number of one that was just removed.
    "mkdir s; cd s; (cd ..; rm -r s; mkdir s; touch s/keep)",
];

fn configured(toml: &str) -> Site {
    let wine = Wine::new();
    fs::write(&wine.host.config, toml).unwrap();
    Site::on(wine)
}

impl Subject for Site {
    const HAS_MODES: bool = false;

    fn start() -> Self {
        configured(CONFIG)
    }

    fn workspace(&self) -> &Path {
        &self.workspace
    }
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn lines_agree_with_bash_on_linux_or_are_refused() {
    let (different, same): (Vec<_>, Vec<_>) = cases(true)
        .into_iter()
        .partition(|case| DIFFERENT.iter().any(|start| case.line.starts_with(start)));
    assert_eq!(different.len(), DIFFERENT.len());
    compare::<Site>(&same);
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn threads_act_as_the_children_of_bash() {
    compare::<Site>(&process_cases());
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_call_has_its_stdin_streams_its_output_and_keeps_its_exports() {
    let site = Site::new();
    let command = format!("export K=v; {{ read a; echo $a; {GATE}; sort; }} | tr a-z A-Z");
    let job = exec(&site, json!({"command": command, "stdin": "first\nc\nb\n", "wait_secs": 0}));
    assert_fields(&site.await_output(&job, "FIRST"), json!({"execution_state": "running"}));
    site.write("gate", "");
    assert_fields(&site.finish(&job), json!({"stdout": "FIRST\nB\nC\n", "exit_code": 0}));
    assert_prints(&site, "echo $K", "v\n");
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn paths_are_spelled_as_on_linux() {
    let site = Site::new();
    site.write("a/b/Name", "{}");
    let call = json!({
        "command": "pwd; cd //a/b/..; echo $PWD; realpath b/Name; jq . b/Name; mv b/Name b/name; ls b",
        "cwd": r"a\b",
    });
    let stdout = "/a/b\n/a\n/a/b/Name\n{}\nname\n";
    assert_fields(&exec(&site, call), json!({"stderr": "", "stdout": stdout}));
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn an_archive_cannot_climb_with_backslashes() {
    let site = Site::new();
    site.write(r"..\climbed", "x");
    let mut tar = site.wine.host.program("tar");
    tar.args(["--no-unquote", "-cf", "a.tar", r"..\climbed"]).current_dir(&site.workspace);
    assert!(tar.status().unwrap().success());
    assert_prints(&site, "mkdir in; tar xf a.tar -C in 2>&1 | grep -c \"contains '..'\"", "1\n");
    assert_eq!(site.file("climbed"), None);
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn a_job_that_would_outlive_the_script_is_ended_with_a_note() {
    let output = run(&Site::new(), &format!("{{ {GATE}; }} & echo early"));
    assert_fields(&output, json!({"stdout": "early\n", "exit_code": 0}));
    assert_says(&output, "Background jobs were ended");
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn guests_work_in_pipelines_and_take_only_what_they_read() {
    let site = Site::new();
    let add = "(module (func (export \"add\") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1))))";
    site.write("add.wasm", wat::parse_str(add).unwrap());
    site.write(
        "twice.js",
        "#!/usr/bin/env node\nconsole.log(require('fs').readFileSync(0, 'utf8') * 2)",
    );
    let lines = [
        ("wasm --function add add.wasm 20 1 | ./twice.js | tr 4 x", "x2\n"),
        ("seq 100000 | { node -p 1; wc -l; }", "1\n100000\n"),
        (
            "node -e 'setInterval(() => console.log(1))' 2>/dev/null | head -1; echo ${PIPESTATUS[0]}",
            "1\n1\n",
        ),
        ("node -e 'console.log(1); console.error(2); console.log(3)' 2>&1 | cat", "1\n2\n3\n"),
        ("timeout 0.2 jq -n 'range(1e18) | empty'; echo $?", "124\n"),
    ];
    for (line, stdout) in lines {
        assert_prints(&site, line, stdout);
    }
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn what_threads_cannot_do_is_refused_and_damages_nothing() {
    let site = Site::new();
    site.write("kept", "precious\n");
    site.write("spin.js", "require('fs').writeFileSync('gate', ''); while (1);");
    let lines = [
        (&*format!("node spin.js & {GATE}; kill $!"), "a signal to `node`"),
        ("sleep 300 & kill -STOP $!", "`STOP`"),
        ("ln -sf other kept", "symbolic links"),
        ("mkfifo fifo", "`mkfifo`"),
        ("sort --no-such-flag kept | cat > kept", "--no-such-flag"),
        ("f() { (f); }; f", "recursion"),
    ];
    for (line, reason) in lines {
        let output = run(&site, &format!("{line}; echo went on"));
        assert_fields(&output, json!({"stdout": "", "exit_code": 2}));
        assert_says(&output, reason);
        assert_eq!(site.file("kept").unwrap(), "precious\n", "{line}");
    }
}

#[test]
#[ignore = "needs Wine: run scripts/test-under-wine"]
fn runaways_end_at_the_timeout_or_the_memory_limit() {
    let site = configured("[limits]\nmemory_bytes = 200_000_000");
    let spinning = json!({"command": "while :; do :; done | cat", "timeout_secs": 1});
    assert_fields(&exec(&site, spinning), json!({"execution_state": "timed_out"}));
    // Each stops by itself at 1 GiB, in case the limit fails.
    for guest in ["(x=y; for i in {1..30}; do x=$x$x; done)", "x=$(head -c 1G /dev/zero)"] {
        let output = run(&site, &format!("{guest}; echo survived"));
        assert_fields(&output, json!({"stdout": "", "failure_kind": "memory_limit"}));
    }
    assert_prints(&site, "echo alive", "alive\n");
}
