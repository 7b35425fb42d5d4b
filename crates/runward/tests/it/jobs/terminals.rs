use serde_json::{Value, json};

use crate::harness::{Server, assert_fields, text, wait_until};

struct Terminal<'a> {
    server: &'a Server,
    job: Value,
}

impl<'a> Terminal<'a> {
    fn run(server: &'a Server, command: &str) -> Self {
        Self { server, job: server.shell_with(command, json!({"pty": true, "wait_secs": 0})) }
    }

    #[track_caller]
    fn expect(&self, shown: &str) -> &Self {
        wait_until(shown, || {
            self.server.job(&self.job)["screen"]
                .as_str()
                .is_some_and(|screen| screen.contains(shown))
        });
        self
    }

    fn send(&self, keys: &str) -> &Self {
        self.server.act(
            "send_input",
            json!({"job_id": self.job["job_id"], "input": keys, "wait_secs": 0}),
        );
        self
    }

    fn finish(&self) -> Value {
        self.server.finish(&self.job)
    }
}

#[test]
fn a_command_gets_a_controlling_terminal() {
    let output = Server::start().shell_with(
        "test -t 0 -a -t 1 -a -t 2 && stty size </dev/tty; echo $TERM >&2",
        json!({"pty": true}),
    );
    assert_fields(
        &output,
        json!({"stdout": "40 120\r\nxterm-256color\r\n", "screen": "40 120\nxterm-256color"}),
    );
}

#[test]
fn terminal_queries_are_answered() {
    let output = Server::start().shell_with(
        r#"stty -echo; printf 'ab\e[6n'; read -rsd R -t 30 p; echo " $? ${p#*[}""#,
        json!({"pty": true}),
    );
    assert_eq!(output["screen"], "ab 0 1;3");
}

#[test]
fn the_screen_shows_what_a_person_would_see() {
    let output = Server::start().shell_with(
        r"echo old; printf '\e[2J\e[Hnew\n10%%\r\e[32m99%%\e[0m'",
        json!({"pty": true}),
    );
    assert_eq!(output["screen"], "new\n99%");
}

#[test]
fn a_prompt_can_be_answered() {
    let server = Server::start();
    let terminal = Terminal::run(&server, "read -rp 'Go on? [y/N] ' answer; echo \"got $answer\"");
    assert_eq!(terminal.expect("[y/N]").send("y\n").finish()["screen"], "Go on? [y/N] y\ngot y");
}

#[test]
fn ctrl_c_interrupts_and_close_ends_the_input() {
    let server = Server::start();
    let interrupted =
        Terminal::run(&server, "echo ready; exec sleep 300").expect("ready").send("\u{3}").finish();
    assert_fields(&interrupted, json!({"execution_state": "completed", "signal": 2}));
    let counting = Terminal::run(&server, "wc -c");
    server.act(
        "send_input",
        json!({"job_id": counting.job["job_id"], "input": "abc", "close": true, "wait_secs": 0}),
    );
    assert_eq!(counting.finish()["screen"], "abc3");
}

#[test]
fn git_add_p_can_be_driven() {
    let server = Server::start();
    server.stdout(
        "git init -q repo && cd repo && seq 30 >f && git add f && sed -i '1s/$/a/; 30s/$/b/' f",
    );
    let terminal = Terminal::run(&server, "cd repo; git add -p");
    assert_eq!(
        terminal.expect("(1/2)").send("y\n").expect("(2/2)").send("n\n").finish()["exit_code"],
        0
    );
    assert_eq!(server.stdout("cd repo; git show :f | sed -n '1p; $p'"), "1a\n30\n");
}

#[test]
#[ignore = "needs Python: scripts/test-with-tools"]
fn a_python_repl_can_be_driven() {
    let server = Server::start();
    let terminal = Terminal::run(&server, "python3");
    terminal
        .expect(">>>")
        .send("print(6 * 7)\n")
        .expect("42")
        .send("import time; print('n' + 'ap'); time.sleep(300)\n");
    assert_eq!(
        terminal.expect("nap").send("\u{3}").expect("KeyboardInterrupt").send("exit(4)\n").finish()
            ["exit_code"],
        4
    );
}

#[test]
#[ignore = "needs vim: scripts/test-with-tools"]
fn vim_can_be_driven() {
    let server = Server::start();
    server.write("note", "first\n");
    let terminal = Terminal::run(&server, "vim -u NONE -N note");
    let output =
        terminal.expect("first").send("osecond\u{1b}").expect("second").send(":wq\r").finish();
    assert_eq!(output["exit_code"], 0, "{}", text(&output, "screen"));
    assert_eq!(server.file("note").unwrap(), "first\nsecond\n");
}

#[test]
fn a_background_process_outlives_a_terminals_command() {
    let server = Server::start();
    for started in 1..=5 {
        assert_eq!(
            Terminal::run(&server, "sleep 300 & echo up").finish()["background"]
                .as_array()
                .unwrap()
                .len(),
            1
        );
        wait_until("it to start", || server.host.count("sleep 300") == started);
    }
}

#[test]
fn interrupt_reaches_a_program_in_raw_mode() {
    let server = Server::start();
    let terminal = Terminal::run(&server, "stty raw; echo ready; exec sleep 300");
    server.act("send_input", json!({"job_id": terminal.expect("ready").job["job_id"], "interrupt": true, "wait_secs": 0}));
    assert_eq!(terminal.finish()["signal"], 2);
}
