use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::user::{Running, User, finish, text};
use crate::harness::{GATE, wait_until};

#[test]
fn both_streams_and_the_exit_code_are_the_commands_own() {
    let run = User::new().run("printf out; printf err >&2; exit 7");
    assert_eq!((run.code, &*run.stdout, &*run.stderr), (Some(7), "out", "err"));
}

#[test]
fn a_programs_arguments_are_literal() {
    let user = User::new();
    let run = user.cli(&["run", "--", "echo", "a > b", "*", "--timeout"]);
    assert_eq!(run.success(), "a > b * --timeout\n");
    assert!(!user.workspace.join("b").exists());
}

#[test]
fn each_way_to_fail_has_its_exit_code() {
    let user = User::new();
    fs::write(user.workspace.join("plain"), "#!/bin/sh\n").unwrap();
    user.run("kill -SEGV $$").exits(128 + 11, "");
    user.cli(&["run", "--", "no-such-program"]).exits(127, "no-such-program");
    user.cli(&["run", "--", "./plain"]).exits(126, "plain");
    user.cli(&["run"]).exits(125, "Usage");
    user.cli(&["run", "--timeout", "0", "-c", "true"]).exits(125, "timeout");
    user.cli(&["run", "--timeout", "0.2", "-c", "sleep 60"]).exits(124, "runward: ");
}

#[test]
fn megabytes_of_binary_data_make_the_round_trip() {
    let user = User::new();
    let data: Vec<u8> = (0..6_000_000_u32)
        .map(|index| index.wrapping_mul(2_654_435_761).to_be_bytes()[0])
        .collect();
    fs::write(user.workspace.join("in"), &data).unwrap();
    let line = r#"cat in | "$0" run -- cat >out && "$0" run -c 'cat >&2' <in 2>err"#;
    finish(&mut user.shell(line)).success();
    for name in ["out", "err"] {
        assert!(fs::read(user.workspace.join(name)).unwrap() == data, "{name} differs");
    }
}

#[test]
fn input_and_output_are_live() {
    let user = User::new();
    let mut run = user.start("echo name?; read name; echo hello $name");
    assert_eq!(run.line(), "name?");
    run.write("you\n");
    assert_eq!(run.finish().success(), "hello you\n");
}

#[test]
fn unread_stdin_does_not_hold_up_the_exit() {
    let user = User::new();
    assert_eq!(user.start("echo silent").finish().success(), "silent\n");
    let endless = finish(&mut user.shell(r#"yes | "$0" run -c 'sleep 0.2; echo endless'"#));
    assert_eq!(endless.success(), "endless\n");
    assert_eq!(user.run("cat; echo null").success(), "null\n");
}

#[test]
fn a_work_tree_has_one_session_and_each_run_brings_its_directory_and_path() {
    let user = User::new();
    let (sub, bin) = (user.workspace.join("sub"), user.home.join("bin"));
    fs::create_dir(&sub).unwrap();
    fs::create_dir(&bin).unwrap();
    fs::write(user.workspace.join(".git"), "gitdir: elsewhere\n").unwrap();
    fs::write(bin.join("mine"), "#!/bin/sh\necho $KEPT $PWD\n").unwrap();
    fs::set_permissions(bin.join("mine"), fs::Permissions::from_mode(0o755)).unwrap();

    user.run("export KEPT=yes").success();
    let path = format!("{}:{}", text(&bin), std::env::var("PATH").unwrap());
    let run = finish(user.runward(&["run", "-c", "mine"]).current_dir(&sub).env("PATH", path));
    assert_eq!(run.success(), format!("yes {}\n", text(&sub)));
}

#[test]
fn each_run_has_its_own_path_inside_what_was_exported() {
    let user = User::new();
    let run = |own: &str, line: &str| {
        finish(user.runward(&["run", "-c", line]).env("PATH", format!("{own}:/usr/bin:/bin")))
            .success()
    };
    run("/first", "true");
    run("/second", "export PATH=/venv:$PATH");
    std::thread::scope(|scope| {
        for own in ["/first", "/a", "/b", "/c"] {
            scope.spawn(move || {
                assert_eq!(run(own, "echo $PATH"), format!("/venv:{own}:/usr/bin:/bin\n"))
            });
        }
    });
}

#[test]
fn the_home_directory_gives_scratch_and_says_so() {
    let user = User::new();
    let run = finish(user.runward(&["run", "-c", "touch made; pwd"]).current_dir(&user.home));
    run.exits(0, "scratch");
    assert!(run.stderr.contains(run.stdout.trim()), "{run:?}");
    assert!(!user.home.join("made").exists());
}

#[test]
fn a_home_directory_under_git_does_not_hide_its_projects() {
    let user = User::new();
    fs::create_dir(user.home.join(".git")).unwrap();
    let project = user.home.join("project");
    fs::create_dir(&project).unwrap();
    let run = finish(user.runward(&["run", "-c", "pwd"]).current_dir(&project));
    assert_eq!(run.success().trim(), text(&project));
}

#[test]
fn background_processes_are_listed_and_not_waited_for() {
    let user = User::new();
    let run = user.run("sleep 300 & echo $!");
    run.exits(0, &format!("[bg] pid={} label=", run.stdout.trim()));
}

#[test]
fn output_lost_to_the_quota_is_never_a_success() {
    let user = User::new();
    user.configure("max_job_log_bytes = 1048576");
    // Nothing reads until the job is over, so the middle is dropped before it can be copied.
    let run = user.start("head -c 50000000 /dev/zero; echo END");
    wait_until("the job to end", || user.newest_job()["execution_state"] == "completed");
    let run = run.finish();
    run.exits(125, "no longer stored");
    assert!(run.stdout.ends_with("END\n"));

    let logs = user.cli(&["logs", &user.newest_job_id()]);
    logs.exits(1, &format!("{} bytes of stdout", 50_000_004 - logs.stdout.len()));
    assert!(logs.stdout.ends_with("END\n"));
}

#[cfg(target_os = "linux")]
#[test]
fn in_the_background_it_leaves_the_terminal_to_the_shell() {
    use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};

    let user = User::new();
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let keyboard = openpt(flags).unwrap();
    grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
    let terminal = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
    rustix::io::write(&keyboard, b"typed\n").unwrap();

    let line = format!(
        r#"exec 2>&0; set -m; "$0" run -c 'echo up; {GATE}' & wait $!; echo $?; read -t 5 line; echo $line"#
    );
    let mut shell = user.program("setsid");
    shell.args(["--ctty", "--wait", "bash", "-c", &line, crate::harness::RUNWARD]);
    let mut shell = Running::spawn_with(&mut shell, terminal.into());
    assert_eq!(shell.line(), "up");
    user.open_gate();
    assert_eq!(shell.finish().success(), "0\ntyped\n");
}

#[test]
fn embedded_needs_no_host_program_and_starts_in_this_directory() {
    let user = User::new();
    let _server = user.serve(&["--no-native"]);
    let line =
        r#"mkdir .git sub; cd sub; echo in | "$0" run --embedded -c 'cat >f; cat f; exit 3'"#;
    let run = finish(&mut user.shell(line));
    assert_eq!((run.code, &*run.stdout), (Some(3), "in\n"), "{}", run.stderr);
    assert_eq!(user.read("sub/f"), "in\n");
}
