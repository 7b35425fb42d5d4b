use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use serde_json::json;

use super::{BOTH, BOTH_AND_NONE, FULL_AND_NONE, at};
use crate::harness::{assert_fields, wait_until};

#[test]
#[ignore = "needs root, user namespaces and Landlock with signal scopes"]
fn the_users_other_processes_cannot_be_signalled_or_read() {
    at(
        BOTH_AND_NONE,
        |builder| builder,
        |case| {
            let pid = case.as_owner("CANARY=1 sleep 300 >/dev/null 2>&1 & printf %s $!");
            wait_until("it to start", || case.host.count("sleep 300") == 1);
            case.assert_guarded(&format!("grep -a CANARY /proc/{pid}/environ"));
            case.assert_guarded(&format!("kill -0 {pid}"));
        },
    );
}

#[test]
#[ignore = "needs root and user namespaces"]
fn another_sessions_processes_are_out_of_sight() {
    at(
        FULL_AND_NONE,
        |builder| builder,
        |case| {
            let marker = format!("300.{}", case.pid());
            case.in_new_session(json!({})).stdout(&format!("sleep {marker} &"));
            wait_until("it to start", || case.host.count(&format!("sleep {marker}")) == 1);
            case.assert_guarded(&format!(
                "cat /proc/[0-9]*/cmdline 2>/dev/null | grep -aP 'sleep\\x00{marker}'"
            ));
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and Python"]
fn the_hosts_unix_sockets_cannot_be_reached() {
    for config in ["", "[sandbox]\nnetwork = 'open'"] {
        at(
            BOTH_AND_NONE,
            |builder| builder.config(config),
            |case| {
                let (path, name) =
                    (case.host.root.join("canary.sock"), format!("runward-canary-{}", case.pid()));
                let _listeners = (
                    UnixListener::bind(&path).unwrap(),
                    UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap())
                        .unwrap(),
                );
                std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o777)).unwrap();
                case.stdout("/usr/bin/python3 -c 'import socket'");
                for address in [path.display().to_string(), format!("\\0{name}")] {
                    case.assert_guarded(&format!("/usr/bin/python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{address}\")'"));
                }
            },
        );
    }
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn killing_the_reaper_lets_nothing_escape() {
    at(
        BOTH,
        |builder| builder,
        |case| {
            let output = case.shell("setsid sleep 300 & kill -9 $PPID; sleep 300");
            assert_fields(
                &output,
                json!({"execution_state": "outcome_unknown", "sandbox": case.level}),
            );
            assert_eq!(case.host.count("sleep 300"), 0);
            assert_eq!(case.stdout("echo next"), "next\n");
        },
    );
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn terminals_scripts_and_background_processes_work_at_each_level() {
    at(
        BOTH,
        |builder| builder,
        |case| {
            assert_eq!(
                case.shell_with("stty size </dev/tty; echo hi >&2", json!({"pty": true}))["screen"],
                "40 120\nhi"
            );
            assert_eq!(case.act("run_script", json!({"language": "sh", "script": "cat /dev/stdin >/dev/stdout", "stdin": "in"}))["stdout"], "in");
            let job = case.shell("export KEPT=1; sleep 300 &");
            assert_eq!(
                case.stdout(&format!("kill {} && echo $KEPT", job["background"][0]["pid"])),
                "1\n"
            );
            wait_until("it to go", || case.job(&job)["background"].is_null());
        },
    );
}
