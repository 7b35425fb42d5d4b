use rustix::process::Signal;
use serde_json::json;

use super::message;
use crate::harness::{Server, assert_fields, text};

#[test]
fn by_default_there_is_a_sandbox_and_every_result_names_it() {
    let server = Server::start();
    let level = server.act("runtime_status", json!({}))["sandbox"].take();
    assert!(level == "full" || level == "landlock", "{level}");
    assert_eq!(server.shell("true")["sandbox"], level);
    assert_ne!(server.shell(&format!("cat {}/token", server.host.state.display()))["exit_code"], 0);
}

#[test]
fn a_failure_that_only_sounds_like_a_denial_is_an_ordinary_one() {
    let output = Server::start().shell("echo sandbox denied; echo Permission denied >&2; exit 1");
    assert_fields(
        &output,
        json!({"exit_code": 1, "failure_kind": null, "message": null, "blocked_hosts": null}),
    );
}

#[test]
fn none_comes_from_the_flag_or_the_config_and_the_flag_wins() {
    assert_eq!(
        Server::builder().config("[sandbox]\nlevel = 'none'").start().shell("true")["sandbox"],
        "none"
    );
    let overridden =
        Server::builder().config("[sandbox]\nlevel = 'none'").args(&["--sandbox", "auto"]).start();
    assert_ne!(overridden.shell("true")["sandbox"], "none");
}

#[test]
fn a_supervisor_from_a_weaker_server_takes_no_new_job() {
    let mut server = Server::builder().args(&["--sandbox", "none"]).start();
    let old = server.shell("sleep 300 &");
    server.end_with(Signal::TERM);
    server.launch.args.clear();
    server.restart();
    let refused = server.shell("touch ran");
    assert_eq!(refused["execution_state"], "not_started");
    assert!(message(&refused).contains("`none`"), "{refused}");
    assert_eq!(server.stop(&old)["sandbox"], "none");
    assert_ne!(server.shell(&format!("cat {}/token", server.host.state.display()))["exit_code"], 0);
    assert_eq!(server.file("ran"), None);
}

/// Takes user namespaces away, and makes the kernel's Landlock calls fail by filling its stack of domains.
const WITHOUT_EITHER: &str = r#"
import ctypes, os, sys
open("/proc/sys/user/max_user_namespaces", "w").write("0")
libc = ctypes.CDLL(None)
libc.prctl(38, 1, 0, 0, 0)
forbid_block_devices = ctypes.c_uint64(1 << 11)
while libc.syscall(446, libc.syscall(444, ctypes.byref(forbid_block_devices), 8, 0), 0) == 0:
    pass
os.execv(sys.argv[1], sys.argv[1:])
"#;

#[test]
#[ignore = "needs user namespaces, Landlock and Python"]
fn where_no_level_works_commands_are_refused_and_never_run_bare() {
    let wrapper = ["unshare", "-Ur", "/usr/bin/python3", "-c", WITHOUT_EITHER];
    let mut server = Server::builder().wrapper(&wrapper).start();
    let refusal = server
        .send("run_shell", json!({"command": "touch ran"}))
        .error(422, "capability_unavailable");
    assert!(
        text(&refusal, "suggestion").contains("--sandbox none")
            && message(&refusal).contains("user namespace"),
        "{refusal}"
    );
    assert_eq!(server.act("runtime_status", json!({}))["sandbox"], "unavailable");
    assert_eq!(server.file("ran"), None);

    server.end_with(Signal::TERM);
    let named = server
        .host
        .program(wrapper[0])
        .args(&wrapper[1..])
        .args([crate::harness::RUNWARD, "serve", "--sandbox", "full"])
        .output()
        .unwrap();
    assert!(
        !named.status.success()
            && String::from_utf8_lossy(&named.stderr).contains("`full` does not work here")
    );
}
