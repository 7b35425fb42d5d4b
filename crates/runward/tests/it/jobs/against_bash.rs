//! `run_shell` against `bash -c` in the same session, and the shell that is started ahead.

use serde_json::{Value, json};

use crate::harness::{Random, Server, assert_fields, seeds, text, wait_until};

#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    // Traps.
    "trap 'echo bye $?' EXIT", "trap 'echo zero; exit 4' 0", "trap 'echo err $? $LINENO' ERR", "trap 'echo d' DEBUG",
    "trap 'echo \"$BASH_COMMAND\" >&2' DEBUG", "trap 'echo ret' RETURN", "trap 'echo usr' USR1; kill -USR1 $$",
    "trap 'echo term; exit 9' TERM", "trap '' INT HUP", "trap - EXIT", "trap - ERR DEBUG RETURN", "trap -p", "trap",
    "trap -p EXIT", "trap nonsense BAD", "(trap 'echo inner' EXIT; true)",
    // Options.
    "set -e", "set +e", "set -u", "set -x", "set +x", "set -v", "set -E", "set -T", "set -a", "set -f", "set -C",
    "set -o pipefail", "set -o posix", "set -r", "set -n", "set -t", "shopt -s extdebug", "shopt -s execfail",
    "shopt -s lastpipe inherit_errexit", "shopt -s expand_aliases; alias declare=false e='echo alias'", "set -- a 'b c'",
    // Ends.
    "exit", "exit 3", "false", "true", "return", "kill -TERM $$", "exec echo replaced", "exec missing", "exec ./plain",
    "exec -a name sh -c 'echo $0'", "exec 2>&1", "exec >/dev/null", "exec >&-", "exec 2>&-", "exec 3>&1 4<&0",
    "exec {own}>/dev/null; echo $own", "echo ${unset?gone}", "echo $((1/0))", "fi", "echo 'open",
    // Programs.
    "ls -d . missing", "missing", "./plain", "./lib", "sh -c 'exit 7'", "sh -c 'echo $SHLVL $_'", "A=2 printenv A",
    "env", "ls /proc/self/fd", "grep -E '^Sig(Blk|Ign)' /proc/self/status", "cat",
    "cat <<<here", "ulimit -f 0", "ulimit -n 4", "umask 077", "enable -n declare printf",
    // The traces of processes that run side by side come in any order.
    "{ echo piped | cat; } 2>/dev/null", "{ cat <(echo sub); } 2>/dev/null", "{ true & wait $!; } &>/dev/null",
    // Sourcing and functions.
    ". ./lib", ". ./lib x", ". ./leaves", ". ./missing", "eval 'trap \"echo evaled\" EXIT'", "lib",
    "f() { echo ${FUNCNAME[*]} ${BASH_SOURCE[*]} ${BASH_LINENO[*]}; caller 0; false; }; f",
    "g() { local -x L=1; trap 'echo cleanup' RETURN; echo body; }; g", "declare() { echo mine; }", "export A=1",
    "unset PWD HOME", "readonly R=1; R=2", "cd /", "IFS=a",
    // Introspection.
    "echo $0 $# $- $_", "echo $? ${PIPESTATUS[*]}", "echo $LINENO $SHLVL $BASH_SUBSHELL", "declare -F", "declare -f",
    "export -p", "compgen -v", "set -o", "shopt", "alias", "hash", "jobs", "type trap", "echo $SHELLOPTS $BASHOPTS",
    "echo \"$BASH_EXECUTION_STRING\"", "echo ${BASH_ENV-no} ${LD_PRELOAD-no}", "set >all; grep -v 'PID=\\|^BASH_ARG[CV]=' all",
];
const SEPARATORS: [&str; 6] = ["; ", "; ", "\n", "\n", " && ", " || "];
const WRAPPERS: [(&str, &str); 4] =
    [("( ", " )"), ("{ ", "; }"), ("own() { ", "; }; own"), ("if ", "; then :; fi")];

fn line(random: &mut Random) -> String {
    let mut line = String::new();
    for index in 0..=random.below(6) {
        let (open, close) = if random.below(6) == 0 { random.pick(&WRAPPERS) } else { ("", "") };
        let separator = if index == 0 { "" } else { random.pick(&SEPARATORS) };
        line += &[separator, open, random.pick(COMMANDS), close].concat();
    }
    line
}

fn server_with_files() -> Server {
    let server = Server::start();
    server.write(
        "lib",
        "lib() { echo in lib; }\ntrap 'echo from lib' EXIT\necho $# ${BASH_SOURCE[*]}\n",
    );
    server.write("leaves", "echo leaving\nreturn 5\n");
    server.write("plain", "export IN_SCRIPT=1; echo no interpreter line\n");
    server.stdout("chmod +x plain");
    server
}

/// With a death by a signal as a shell gives it, and without the pids in bash's own messages.
fn seen(job: &Value) -> [String; 3] {
    assert_eq!(job["execution_state"], "completed", "{job}");
    let pids = regex::Regex::new(r"line \d+: +\d+ ").unwrap();
    let [stdout, stderr] =
        ["stdout", "stderr"].map(|it| pids.replace_all(text(job, it), "PID ").into_owned());
    [stdout, stderr, format!("{} {}", job["exit_code"], job["signal"])]
}

fn assert_same(server: &Server, line: &str) {
    let ours =
        server.shell_with(line, json!({"discard_exports": true, "max_output_bytes": 1 << 20}));
    let fields = json!({"executable": "bash", "args": ["-c", line], "max_output_bytes": 1 << 20});
    assert_eq!(seen(&ours), seen(&server.act("run_process", fields)), "{line}");
}

#[test]
fn generated_lines_give_what_bash_gives() {
    let server = server_with_files();
    for line in [
        "f(){ trap 'echo cleanup' RETURN; echo body; }; f; exit 0",
        "set -e; trap 'echo rollback' ERR; trap 'echo bye' EXIT; trap - ERR; false",
        "trap 'echo d' DEBUG; x=1",
    ] {
        assert_same(&server, line);
    }
    COMMANDS.iter().for_each(|line| assert_same(&server, line));
    for seed in seeds(0..400) {
        if seed % 2 == 0 {
            // After two alike, the next shell is started ahead.
            ["true", "true"].into_iter().for_each(|line| drop(server.shell(line)));
        }
        assert_same(&server, &line(&mut Random(seed)));
    }
}

#[test]
fn the_line_is_in_no_process_s_arguments() {
    let line = "sleep 307 & grep -c 'sleep 307' /proc/$$/cmdline; kill $!";
    assert_eq!(Server::start().stdout(line), "0\n");
}

#[test]
fn a_program_that_dies_by_a_signal_has_one_answer() {
    let server = Server::start();
    for line in
        ["sh -c 'kill $$'", "a=1; sh -c 'kill $$'", "exec sh -c 'kill $$'", "sh -c 'kill $$'; exit"]
    {
        assert_fields(&server.shell(line), json!({"exit_code": 143, "signal": null}));
    }
    assert_fields(&server.shell("kill $$"), json!({"exit_code": null, "signal": 15}));
}

#[test]
fn what_is_exported_to_one_command_does_not_last() {
    let server = server_with_files();
    for line in [
        "V=1 ls",
        "V=1 exec ls",
        "V=1 eval ls",
        "f() { ls; }; V=1 f",
        "f() { local -x V=1; exit; }; f",
        "./plain",
    ] {
        server.stdout(line);
        assert_eq!(server.stdout("echo $V$IN_SCRIPT"), "\n", "{line}");
    }
}

#[test]
fn the_users_own_bash_env_is_read_as_bash_reads_it() {
    let server = Server::start();
    server.write("start", "set -e\ntrap 'echo returned' RETURN\n[ -n \"$UNSET\" ] && echo set\n");
    server.stdout("export BASH_ENV='$PWD/start'");
    assert_same(&server, "echo ran $? $-");
}

#[test]
fn what_lasts_of_a_sourced_file_follows_the_file_and_not_the_line() {
    let server = Server::start();
    let library =
        |dir| format!("export LIB=1; readonly DIR={dir}; COPY=$OWN; hi() {{ echo $DIR$COPY; }}");
    server.write("lib", library("/a"));
    server.shell_with(
        ". ./lib; echo $DIR # then hi (later)",
        json!({"env": {"OWN": "for one call"}}),
    );
    server.shell_with("true", json!({"env": {"DIR": "hides it"}}));
    assert_eq!(server.stdout("hi"), "/a\n");
    server.write("lib", library("/b"));
    server.stdout("set -e; . ./lib; mine() { :; }");
    let traced = server.shell_with("hi; declare -F", json!({"env": {"SHELLOPTS": "xtrace"}}));
    assert_fields(
        &traced,
        json!({"stdout": "/b\ndeclare -f hi\n", "stderr": "+ hi\n+ echo /b\n+ declare -F\n"}),
    );
    assert_eq!(server.shell("cd /; PWD=/tmp")["final_cwd"], "/");
}

const WAITING: &str = "bash --norc -c -- :";

/// Each line runs while a shell that was started for the line before it is waiting.
#[test]
fn a_waiting_shell_is_never_stale_and_does_not_stay() {
    let server = Server::start();
    let warm_up = |fields: Value| {
        (0..2).for_each(|_| drop(server.shell_with("true", fields.clone())));
        wait_until("a shell waits", || server.host.count(WAITING) == 1);
    };
    warm_up(json!({}));
    server.post(&server.session_path("/env"), json!({"FRESH": "yes"})).ok();
    assert_eq!(server.stdout("echo $FRESH"), "yes\n");

    server.write("sub/old", "");
    warm_up(json!({"cwd": "sub"}));
    std::fs::rename(server.host.workspace.join("sub"), server.host.workspace.join("moved"))
        .unwrap();
    server.write("sub/new", "");
    assert_eq!(server.shell_with("ls", json!({"cwd": "sub"}))["stdout"], "new\n");

    for signal in [rustix::process::Signal::KILL, rustix::process::Signal::STOP] {
        warm_up(json!({}));
        let waiting = server.host.processes().into_iter().find(|it| it.command == WAITING).unwrap();
        waiting.signal(signal);
        let state =
            || std::fs::read_to_string(format!("/proc/{}/stat", waiting.pid.as_raw_pid())).unwrap();
        wait_until("it has the signal", || [") Z", ") T"].iter().any(|it| state().contains(it)));
        assert_eq!(server.stdout("echo ran"), "ran\n");
    }

    warm_up(json!({}));
    wait_until("the idle session has no shell", || server.host.count(WAITING) == 0);
    assert_eq!(server.stdout("echo after a pause"), "after a pause\n");
}

/// The library would run between jobs, where what it writes passes for the owner's.
#[test]
fn no_shell_waits_that_would_load_the_sessions_own_code() {
    let server = Server::start();
    server.stdout("export LD_LIBRARY_PATH=$PWD");
    for _ in 0..20 {
        server.stdout("true");
        assert_eq!(server.host.count(WAITING), 0);
    }
}

/// With the C library preloaded before it, the hook is never called, as on macOS or in a static bash.
#[test]
#[cfg(target_env = "gnu")]
fn a_bash_that_cannot_be_hooked_still_keeps_its_state() {
    let server = Server::start();
    server.stdout("export LD_PRELOAD=libc.so.6");
    server.write("activate", "OLD=$V; export V=1; off() { export V=$OLD; }");
    assert!(server.stdout("export V=0; trap -p").contains("__runward"));
    server.stdout(". ./activate");
    server.stdout("off");
    assert_eq!(server.stdout("trap 'echo d' DEBUG; echo $V"), "d\n0\n");
    server.shell_with("x=1; cd /", json!({"shell_id": "one"}));
    assert_eq!(server.shell_with("echo $x $PWD", json!({"shell_id": "one"}))["stdout"], "1 /\n");
}
