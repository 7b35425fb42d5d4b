//! What is particular to sandbox level `landlock`, where commands share the host's loopback, terminals and `/tmp`.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::path::{Path, PathBuf};

use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use serde_json::json;

use crate::harness::{Api, Server, text};

/// Lets a test say which call must fail, and how.
const PRELUDE: &str = "
import errno, os, socket, sys
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM
def fails(call, *args):
    try:
        call(*args)
    except OSError as error:
        return errno.errorcode[error.errno]
";

fn serve(level: &str) -> Server {
    Server::builder().args(&["--sandbox", level]).start()
}

fn python_command(code: &str) -> String {
    format!("python3 -u - <<'END'\n{PRELUDE}{code}\nEND")
}

#[track_caller]
fn python(api: &Api, code: &str) -> String {
    api.stdout(&python_command(code))
}

/// Each Python statement must work with no sandbox, and be refused in this one.
#[track_caller]
fn assert_refused(statements: &[String]) {
    let (open, confined) = (serve("none"), serve("landlock"));
    for statement in statements {
        let attempt = format!("def attempt(): {statement}\nprint(fails(attempt))");
        assert_eq!(python(&open, &attempt), "None\n", "{statement}");
        assert_ne!(python(&confined, &attempt), "None\n", "{statement}");
    }
}

#[test]
#[ignore = "needs Landlock and Python: scripts/test-with-tools"]
fn a_server_is_reached_and_killed_by_later_calls_of_its_session_only() {
    let server = serve("landlock");
    let job = server.start(&python_command(
        "
listener = socket.create_server(('127.0.0.1', 0))
print(listener.getsockname()[1], os.getpid(), 'ready')
while True:
    with listener.accept()[0] as client:
        client.sendall(b'hello')",
    ));
    let ready = server.await_output(&job, "ready");
    let [port, pid, _] = text(&ready, "stdout").split(' ').collect::<Vec<_>>()[..] else {
        panic!("{ready}");
    };
    let fetch = format!("cat </dev/tcp/127.0.0.1/{port}");
    assert_eq!(server.stdout(&fetch), "hello");
    let neighbour = server.in_new_session(json!({})).shell(&fetch);
    assert!(text(&neighbour, "stderr").contains("Connection refused"), "{neighbour}");

    server.stdout(&format!("kill {pid}"));
    server.finish(&job);
    assert_ne!(server.shell(&fetch)["exit_code"], 0);
}

#[test]
#[ignore = "needs Landlock and Python: scripts/test-with-tools"]
fn the_hosts_listeners_are_out_of_reach() {
    let directory = tempfile::tempdir().unwrap();
    let [stream, datagram] = ["stream", "datagram"].map(|name| directory.path().join(name));
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let name = directory.path().to_str().unwrap();
    let _unix = (
        UnixListener::bind(&stream).unwrap(),
        UnixDatagram::bind(&datagram).unwrap(),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap(),
    );
    let [tcp_port, udp_port] = [tcp.local_addr(), udp.local_addr()].map(|it| it.unwrap().port());
    assert_refused(&[
        format!("socket.socket().connect(('127.0.0.1', {tcp_port}))"),
        format!("socket.socket().connect(('0.0.0.0', {tcp_port}))"),
        format!("socket.socket(AF_INET6).connect(('::ffff:127.0.0.1', {tcp_port}))"),
        format!("socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {tcp_port}))"),
        // The session's own server on that port, at another address, does not open the host's.
        format!(
            "own = socket.create_server(('127.0.0.2', {tcp_port})); \
             socket.socket().connect(('127.0.0.1', {tcp_port}))"
        ),
        format!("socket.socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp_port}))"),
        format!("socket.socket(AF_UNIX).connect({stream:?})"),
        format!("socket.socket(AF_UNIX).connect('\\0{name}')"),
        format!("socket.socketpair(type=SOCK_DGRAM)[0].sendto(b'x', {datagram:?})"),
        // Nor does a link in place of the session's own socket.
        format!(
            "path = os.path.abspath('own'); own = socket.create_server(path, family=AF_UNIX); \
             os.unlink(path); os.symlink({stream:?}, path); socket.socket(AF_UNIX).connect(path)"
        ),
    ]);
}

#[test]
#[ignore = "needs Landlock and Python: scripts/test-with-tools"]
fn the_hosts_terminals_and_temporary_files_are_out_of_reach() {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    unlockpt(&master).unwrap();
    let terminal = ptsname(&master, []).unwrap();
    let canaries = ["/tmp", "/dev/shm"].map(|at| tempfile::NamedTempFile::new_in(at).unwrap());
    let mut statements = vec!["open('program', 'w'); os.chmod('program', 0o4600)".to_owned()];
    for mode in ["O_RDONLY", "O_WRONLY"] {
        statements.push(format!("os.open({terminal:?}, os.{mode} | os.O_NOCTTY)"));
        statements.extend(canaries.iter().map(|it| format!("os.open({:?}, os.{mode})", it.path())));
    }
    assert_refused(&statements);
}

#[test]
#[ignore = "needs Landlock and Python: scripts/test-with-tools"]
fn a_sessions_own_sockets_behave_as_usual() {
    let code = "
import asyncio, threading
# A port that was only borrowed is free again at once.
with socket.socket() as probe:
    probe.bind(('127.0.0.1', 0))
    address = probe.getsockname()
listener = socket.socket()
listener.bind(address)
client = socket.socket()
assert fails(client.connect, address) == 'ECONNREFUSED'
listener.listen()
client.connect(address)
assert fails(client.connect, address) == 'EISCONN'
accepted = listener.accept()[0]
client.close()
assert accepted.recv(1) == b''
socket.create_connection(address, timeout=60, source_address=('127.0.0.1', 0))

# Abandoned sockets are not counted for ever.
for _ in range(2000):
    socket.socket().close()

path = os.path.abspath('socket')
local = socket.create_server(path, family=AF_UNIX, backlog=0)
socket.socket(AF_UNIX).connect('socket')
# The backlog is now full, so this one waits, and holds up no other call.
waiting = threading.Thread(target=socket.socket(AF_UNIX).connect, args=[path])
waiting.start()
socket.create_connection(address)
local.accept(), local.accept(), waiting.join()

async def main():
    server = await asyncio.start_server(lambda _, out: (out.write(b'x'), out.close()), '127.0.0.1', 0)
    clients = [asyncio.open_connection(*server.sockets[0].getsockname()) for _ in range(50)]
    print(sum([len(await reader.read()) for reader, _ in await asyncio.gather(*clients)]))
asyncio.run(main())";
    assert_eq!(python(&serve("landlock"), code), "50\n");
}

#[test]
#[ignore = "needs Landlock and Python: scripts/test-with-tools"]
fn sockets_are_tied_to_the_loopback_device() {
    let code = "
option = socket.SOL_SOCKET, socket.SO_BINDTODEVICE
own = socket.socket()
print(fails(own.setsockopt, *option, b''), own.getsockopt(*option, 16))";
    assert_eq!(python(&serve("landlock"), code), "EPERM b'lo\\x00'\n");
}

#[test]
#[ignore = "needs Landlock and Python: scripts/test-with-tools"]
fn commands_get_terminals_and_can_make_their_own() {
    let server = serve("landlock");
    let job = server.shell_with("stty size >/dev/tty", json!({"pty": true}));
    assert_eq!(text(&job, "stdout").trim(), "40 120", "{job}");
    let code = "
master, terminal = os.openpty()
os.write(master, b'typed\\n')
print(os.read(terminal, 9))";
    assert_eq!(python(&server, code), "b'typed\\n'\n");
}

#[test]
#[ignore = "needs Landlock and Python: scripts/test-with-tools"]
fn an_open_network_does_not_open_the_hosts_unix_sockets() {
    let builder = Server::builder().config("[sandbox]\nnetwork = 'open'");
    let server = builder.args(&["--sandbox", "landlock"]).start();
    let path = server.host.home.join("socket");
    let (tcp, _unix) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UnixListener::bind(&path).unwrap());
    let code = format!(
        "socket.create_connection(('127.0.0.1', {})), socket.socketpair(), os.openpty()\n\
         print(bool(fails(lambda: socket.socket(AF_UNIX).connect({path:?}))))",
        tcp.local_addr().unwrap().port()
    );
    assert_eq!(python(&server, &code), "True\n");
}

/// Each of these kernels' Landlock is tried by capping the one in use: 6.2, 6.8 as in Ubuntu 24.04, 6.10 and 6.12.
#[test]
#[ignore = "needs Landlock and Python: scripts/test-with-tools"]
fn under_every_abi_nothing_outside_is_changed_or_signalled() {
    for (level, abi) in [
        ("none", ""),
        ("landlock", "3"),
        ("landlock", "4"),
        ("landlock", "5"),
        ("landlock", "6"),
        ("landlock", ""),
    ] {
        let builder =
            Server::builder().args(&["--sandbox", level]).env("RUNWARD_TEST_LANDLOCK_ABI", abi);
        write_all(&builder.host.home, &[("canary", "")]);
        let file = builder.host.home.join("canary");
        let server = builder.start();
        let mut canary = server.host.program("sleep").arg("300").spawn().unwrap();
        let (pid, listener) = (canary.id(), TcpListener::bind("127.0.0.1:0").unwrap());
        let port = listener.local_addr().unwrap().port();
        for statement in [
            format!("os.chmod({file:?}, 0o600)"),
            format!("os.symlink({file:?}, 'link'); os.chmod('link', 0o644)"),
            format!("os.chmod('/proc/self/fd/%d' % os.open({file:?}, os.O_PATH), 0o600)"),
            format!("os.chown({file:?}, os.getuid(), -1)"),
            format!("os.utime({file:?}, (1, 1))"),
            format!("os.setxattr({file:?}, 'user.canary', b'1')"),
            format!("os.truncate({file:?}, 1)"),
            format!("os.kill({pid}, 18)"),
            format!("import signal; signal.pidfd_send_signal(os.pidfd_open({pid}), 18)"),
            format!("os.setpriority(os.PRIO_PROCESS, {pid}, 1)"),
            format!("import resource; resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))"),
            format!("socket.socket().connect(('127.0.0.1', {port}))"),
        ] {
            let outcome =
                python(&server, &format!("def attempt(): {statement}\nprint(fails(attempt))"));
            assert_eq!(outcome == "None\n", level == "none", "ABI {abi}: {statement}: {outcome}");
        }
        let job = server.start("echo up; sleep 300");
        server.await_output(&job, "up");
        assert_eq!(server.stop(&job)["execution_state"], "stopped");
        server.stdout(
            "touch f; chmod 700 f; touch -d @1 f; sleep 300 & until grep -q sleep /proc/$!/comm; do :; done
             kill $!; wait $! || test $? = 143",
        );
        canary.kill().and_then(|()| canary.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs Landlock: scripts/test-with-tools"]
fn a_session_goes_on_after_its_spawner_is_stopped_or_killed() {
    let server = serve("landlock");
    for signal in [rustix::process::Signal::STOP, rustix::process::Signal::KILL] {
        // This takes the idle reaper, so the next job needs a new one.
        server.stdout("sleep 300 &");
        let processes = server.host.processes();
        processes.iter().find(|it| it.name == "runward-spawner").unwrap().signal(signal);
        assert_eq!(server.stdout("echo on >f; cat f; sleep 300 &"), "on\n");
    }
}

fn write_all(directory: &Path, files: &[(&str, &str)]) {
    for (name, content) in files {
        let path = directory.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
}

#[test]
#[ignore = "needs Landlock: scripts/test-with-tools"]
fn the_moved_home_leads_to_toolchains_and_not_to_their_credentials() {
    let builder = Server::builder().args(&["--sandbox", "landlock"]);
    let home = builder.host.home.clone();
    write_all(
        &home,
        &[
            (".cargo/bin/tool", ""),
            (".cargo/credentials.toml", "canary"),
            (".cargo/registry/cache/index/old.crate", "cached\n"),
            (".rustup/settings.toml", "settings\n"),
            (".npm/_cacache/old", ""),
            (".config/git/ignore", "*.ignored\n"),
        ],
    );
    let path: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .filter(|entry| !entry.ends_with(".cargo/bin"))
        .chain([home.join(".cargo/bin")])
        .collect();
    let server = builder.env("PATH", std::env::join_paths(path).unwrap()).start();

    let cache = "$CARGO_HOME/registry/cache/index";
    assert_eq!(
        server.stdout(&format!("cat ~/.rustup/settings.toml {cache}/old.crate")),
        "settings\ncached\n"
    );
    server.stdout(&format!("touch {cache}/new.crate && mkdir -p ~/.npm/_cacache/new"));
    assert!(!home.join(".cargo/registry/cache/index/new.crate").exists());
    assert_ne!(server.shell(&format!("echo changed >{cache}/old.crate"))["exit_code"], 0);
    let credentials = server.shell(&format!("cat {}/.cargo/credentials.toml", home.display()));
    assert!(text(&credentials, "stderr").contains("Permission denied"), "{credentials}");
    assert_eq!(server.stdout("git init -q; touch a.ignored b; git status --porcelain"), "?? b\n");
}

#[test]
#[ignore = "needs Landlock: scripts/test-with-tools"]
fn commands_have_no_capabilities_and_can_still_unpack_archives() {
    let server = serve("landlock");
    assert_eq!(server.stdout("grep CapPrm /proc/self/status"), "CapPrm:\t0000000000000000\n");
    server.stdout("cd $TMPDIR && touch f && tar cf a.tar --owner 1234 f && tar xf a.tar");
}

#[test]
#[ignore = "needs Landlock, and user namespaces to turn them off in: scripts/test-with-tools"]
fn auto_falls_to_landlock_without_user_namespaces() {
    // The limit holds only in the namespace that `unshare` makes.
    let turn_off = r#"echo 0 >/proc/sys/user/max_user_namespaces && exec "$@""#;
    let builder = Server::builder().args(&["--sandbox", "auto"]);
    let server = builder.wrapper(&["unshare", "-Ur", "sh", "-c", turn_off, "sh"]).start();
    write_all(&server.host.home, &[("canary", "secret")]);
    let job = server.shell(&format!("cat {}/canary", server.host.home.display()));
    assert_eq!(job["sandbox"], "landlock", "{job}");
    assert!(text(&job, "stderr").contains("Permission denied"), "{job}");
}

#[test]
#[ignore = "needs Landlock and Python"]
fn a_parent_that_another_thread_is_making_is_missing_or_there_and_never_forbidden() {
    let server = Server::builder().args(&["--sandbox", "landlock"]).start();
    let code = "import threading\n\
        def make(name):\n    for turn in range(300): os.makedirs(f'{turn}/a/{name}', exist_ok=True)\n\
        def probe():\n    for turn in range(300):\n        while True:\n            \
        try: os.mkdir(f'{turn}/a/probe'); break\n            except FileNotFoundError: pass\n\
        threading.Thread(target=make, args='x').start(); probe(); print('made')";
    assert_eq!(python(&server, code), "made\n");
}
