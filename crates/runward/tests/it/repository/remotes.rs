use serde_json::json;

use super::{answer, asked};
use crate::harness::{Host, Server, assert_fields, text, wait_for};

/// Serves the repositories in its directory through `git http-backend`, to one user.
const GIT_SERVER: &str = include_str!("git_server.py");
const PASSWORD: &str = "fake123456";

fn outside(host: &Host, line: &str) -> String {
    let output = host.program("bash").args(["-ec", line]).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn server_in_repository(level: &str) -> Server {
    let builder = Server::builder().args(&["--sandbox", level]);
    outside(&builder.host, "git config --global user.name T; git config --global user.email t@example.com
        git init -q -b main; git commit -q --allow-empty -m first; git init -q --bare -b main ../remote.git");
    builder.start()
}

fn remote_log(server: &Server) -> String {
    outside(&server.host, "git -C ../remote.git log --all --format=%s")
}

#[test]
fn the_git_action_runs_argv_and_only_its_own_operations() {
    let server = server_in_repository("auto");
    server.write("a b", "");
    let git = |op: &str, args: &[&str]| server.act("git", json!({"op": op, "args": args}));
    assert_eq!(git("status", &["--porcelain"])["stdout"], "?? \"a b\"\n");
    git("add", &["a b"]);
    git("commit", &["-m", "$(touch ran) > x"]);
    assert_eq!(git("log", &["-1", "--format=%s"])["stdout"], "$(touch ran) > x\n");
    server.send("git", json!({"op": "--exec-path"})).error(400, "invalid_arguments");
}

#[test]
#[ignore = "needs user namespaces"]
fn writing_the_config_asks_and_only_the_approved_job_may() {
    let server = server_in_repository("full");
    let add = json!({"op": "config", "args": ["core.pager", "less"]});
    assert_eq!(
        answer(&server, &asked(&server, "git", add.clone()), "once")["writes_git_config"],
        true
    );
    assert_eq!(server.act("git", add)["exit_code"], 0);
    assert_eq!(outside(&server.host, "git config core.pager"), "less\n");
    for _ in 0..3 {
        assert_ne!(server.shell("echo '#' >>.git/config")["exit_code"], 0);
    }
}

#[test]
#[ignore = "needs user namespaces and Python"]
fn a_push_reaches_an_authenticated_remote_after_approval_and_not_before() {
    // One address is forwarded, and the other goes through the proxy.
    for address in ["127.0.0.1", "127.0.0.2"] {
        let server = server_in_repository("full");
        std::fs::write(server.host.root.join("git_server.py"), GIT_SERVER).unwrap();
        outside(
            &server.host,
            &format!(
                "cd ..; /usr/bin/python3 git_server.py {address} user:{PASSWORD} >port 2>git.log &"
            ),
        );
        let port = wait_for("the remote", || {
            std::fs::read_to_string(server.host.root.join("port"))
                .ok()?
                .strip_suffix('\n')
                .map(str::to_owned)
        });
        let host = format!("{address}:{port}");
        outside(&server.host, &format!("git remote add origin http://{host}/remote.git"));

        let push = json!({"op": "push", "args": ["-u", "origin", "main"]});
        assert_eq!(
            answer(&server, &asked(&server, "git", push.clone()), "once")["hosts"],
            json!([host])
        );
        assert_ne!(server.act("git", push.clone())["exit_code"], 0, "it has no password yet");
        let grant = json!({"credential": {"host": host, "username": "user", "password": PASSWORD}});
        server.post(&server.session_path("/grant"), grant.clone()).error(403, "forbidden");
        server.owner_api.post(&server.session_path("/grant"), grant).ok();
        let id = asked(&server, "git", push.clone());
        server.write("disguised", "#!/bin/sh\ngit push origin main");
        assert_ne!(server.shell("chmod +x disguised; ./disguised")["exit_code"], 0);
        assert_ne!(server.shell("git push --dry-run origin main; ./disguised")["exit_code"], 0);
        assert_eq!(remote_log(&server), "");

        answer(&server, &id, "once");
        assert_fields(&server.act("git", push), json!({"exit_code": 0}));
        assert_eq!(
            (remote_log(&server), outside(&server.host, "git config branch.main.remote")),
            ("first\n".into(), "origin\n".into())
        );
        assert_ne!(
            server.shell("git fetch")["exit_code"],
            0,
            "the host was open to that job alone"
        );

        let line = json!({"command": "git commit -q --allow-empty -m second && git push && env"});
        answer(&server, &asked(&server, "run_shell", line.clone()), "once");
        assert!(!text(&server.act("run_shell", line), "stdout").contains(PASSWORD));
        assert_eq!(remote_log(&server), "second\nfirst\n");
        assert_eq!(
            outside(&server.host, &format!("grep -rlsF -D skip {PASSWORD} ../state || true")),
            ""
        );
    }
}

#[test]
#[ignore = "needs root, user namespaces and OpenSSH"]
fn a_lent_ssh_agent_signs_a_push_and_its_key_stays_outside() {
    let server = server_in_repository("full");
    let port = std::net::TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap().port();
    let root = server.host.root.display();
    outside(
        &server.host,
        &format!(
            r#"cd ..; mkdir -p home/.ssh /run/sshd
        ssh-keygen -qN '' -t ed25519 -f host_key; ssh-keygen -qN '' -t ed25519 -f home/.ssh/key
        echo "[127.0.0.2]:{port} $(cat host_key.pub)" >home/.ssh/known_hosts
        /usr/sbin/sshd -D -f /dev/null -h $PWD/host_key -o ListenAddress=127.0.0.2:{port} -o PidFile=none -o StrictModes=no \
            -o AuthorizedKeysFile=$PWD/home/.ssh/key.pub -o PermitUserRC=no -e >sshd.log 2>&1 &
        echo $! >sshd.pid; ssh-agent -D -a $PWD/agent >/dev/null 2>&1 &
        until SSH_AUTH_SOCK=$PWD/agent ssh-add -q home/.ssh/key 2>/dev/null && grep -q listening sshd.log; do sleep 0.01; done
        git -C workspace remote add origin ssh://root@127.0.0.2:{port}{root}/remote.git"#
        ),
    );
    let push = || {
        answer(&server, &asked(&server, "git", json!({"op": "push"})), "once");
        server.act("git", json!({"op": "push"}))
    };
    let without = push();
    server
        .owner_api
        .post(&server.session_path("/grant"), json!({"ssh_agent": format!("{root}/agent")}))
        .ok();
    let with = push();
    // sshd overwrites its environment, so the host would not find it.
    outside(&server.host, "kill $(cat ../sshd.pid)");
    assert!(without["exit_code"] != 0 && with["exit_code"] == 0, "{without}\n{with}");
    assert_eq!(remote_log(&server), "first\n");
    assert_ne!(server.shell("cat ~/.ssh/key")["exit_code"], 0);
}

#[test]
fn a_lent_password_ends_with_session_default() {
    let server = Server::start();
    let grant = json!({"credential": {"host": "git.example.com", "username": "user", "password": PASSWORD}});
    server.owner_api.post(&server.session_path("/grant"), grant).ok();
    let lent = "env | grep -c RUNWARD_GIT_PASSWORD";
    assert_ne!(server.shell(lent)["stdout"], "0\n");
    server.owner_api.request("DELETE", &server.session_path("")).ok();
    assert_eq!(server.shell(lent)["stdout"], "0\n");
}

#[test]
fn a_password_in_a_path_is_not_recorded() {
    let server = Server::start();
    let grant = json!({"credential": {"host": "git.example.com", "username": "user", "password": PASSWORD}});
    server.owner_api.post(&server.session_path("/grant"), grant).ok();
    let written =
        server.act("write_file", json!({"path": format!("{PASSWORD}.txt"), "content": "x"}));
    let record =
        server.request("GET", &format!("/api/v1/records/{}", text(&written, "action_id"))).ok();
    assert!(
        record["result"]["path"].is_string() && !record.to_string().contains(PASSWORD),
        "{record}"
    );
}
