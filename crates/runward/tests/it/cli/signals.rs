use std::process::Stdio;

use rustix::process::Signal;

use super::user::{Running, User, finish};
use crate::harness::{GATE, RUNWARD, wait_until};

#[test]
fn ctrl_c_reaches_the_command() {
    let user = User::new();
    let line = format!("trap 'echo caught; exit 9' INT; echo up; {GATE}");
    for stdin in [Stdio::piped(), Stdio::null()] {
        let mut run = Running::spawn_with(&mut user.runward(&["run", "-c", &line]), stdin);
        assert_eq!(run.line(), "up");
        run.signal(Signal::INT);
        let run = run.finish();
        assert_eq!((run.code, &*run.stdout), (Some(9), "caught\n"), "{}", run.stderr);
    }
}

#[test]
fn a_second_ctrl_c_stops_the_job() {
    let user = User::new();
    let mut run = user.start(&format!("trap 'echo caught' INT; echo up; {GATE}"));
    assert_eq!(run.line(), "up");
    run.signal(Signal::INT);
    assert_eq!(run.line(), "caught");
    run.signal(Signal::INT);
    run.finish().exits(130, "");
    assert_eq!(user.newest_job()["execution_state"], "stopped");
}

#[test]
fn ctrl_c_cancels_a_queued_job() {
    let user = User::new();
    user.configure("max_concurrent_jobs = 1");
    let start =
        |line: &str| Running::spawn_with(&mut user.runward(&["run", "-c", line]), Stdio::null());
    let mut first = start(&format!("echo up; {GATE}"));
    assert_eq!(first.line(), "up");
    let second = start("touch ran");
    wait_until("the job to be queued", || user.newest_job()["execution_state"] == "queued");
    second.signal(Signal::INT);
    second.finish().exits(130, "queued behind");
    user.open_gate();
    first.finish().success();
    assert_eq!(user.newest_job()["execution_state"], "not_started");
    assert!(!user.workspace.join("ran").exists());
}

#[test]
fn sigterm_and_sighup_stop_the_job_and_show_its_last_words() {
    let user = User::new();
    for (signal, code) in [(Signal::TERM, 143), (Signal::HUP, 129)] {
        let line = format!("trap 'echo bye; exit' TERM; echo up; {GATE}");
        // The tests may themselves run under `nohup`, and `run` keeps an ignored SIGHUP ignored.
        let words = ["--default-signal=HUP", RUNWARD, "run", "-c", &line];
        let mut run = Running::spawn(user.program("env").args(words));
        assert_eq!(run.line(), "up");
        run.signal(signal);
        let run = run.finish();
        assert_eq!((run.code, &*run.stdout), (Some(code), "bye\n"), "{}", run.stderr);
        assert_eq!(user.newest_job()["execution_state"], "stopped");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let user = User::new();
    let line = r#"trap '' HUP; exec "$0" run -c 'echo up; read line; echo $line'"#;
    let mut run = Running::spawn(&mut user.shell(line));
    assert_eq!(run.line(), "up");
    run.signal(Signal::HUP);
    run.write("alive\n");
    assert_eq!(run.finish().success(), "alive\n");
}

#[test]
fn a_closed_stdout_stops_the_job_quietly() {
    let user = User::new();
    let line =
        r#""$0" run -c 'while echo y; do sleep 0.01; done' | head -1; exit ${PIPESTATUS[0]}"#;
    let run = finish(&mut user.shell(line));
    assert_eq!((run.code, &*run.stdout, &*run.stderr), (Some(141), "y\n", ""));
    assert_eq!(user.newest_job()["execution_state"], "stopped");
}
