//! Pulls from a real registry, which has a password, as an ordinary user.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::fixtures::busybox;
use super::{destroy, fork, make, sh, snapshot, stored};
use crate::harness::{Api, Host, Server, ServerBuilder, text, tool, wait_for, wait_until};
use crate::runners::site::{Runner, is_online, token};

const LOGIN: &str = "user:made-up-password";
const PASSWORD_HASH: &str = "$2b$04$zRnJBAtzGt3SKZz0/MyxH.PdRkvZ/sicXiNCfbzf6WQJJ9YCeneCO";
/// [`LOGIN`] in Base64.
const BASIC: &str = "dXNlcjptYWRlLXVwLXBhc3N3b3Jk";

/// Its address. It ends with the host.
fn start_registry(host: &Host) -> String {
    let root = host.root.display();
    std::fs::write(host.root.join("htpasswd"), format!("user:{PASSWORD_HASH}\n")).unwrap();
    let config = format!(
        "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {root}/registry}}}}\nhttp: {{addr: '127.0.0.1:0'}}\n\
         auth: {{htpasswd: {{realm: test, path: {root}/htpasswd}}}}\n"
    );
    std::fs::write(host.root.join("registry.yml"), config).unwrap();
    let program = tool("registry/usr/bin/docker-registry");
    sh(host, &format!("{} serve registry.yml &>registry.log &", program.display()));
    wait_for("the registry to listen", || {
        let log = std::fs::read_to_string(host.root.join("registry.log")).ok()?;
        Some(log.split_once("listening on ")?.1.split_once('"')?.0.to_owned())
    })
}

fn push(host: &Host, tag: &str, to: &str, options: &str) {
    sh(
        host,
        &format!(
            "skopeo copy -q --all --dest-tls-verify=false --dest-creds {LOGIN} {options} oci:layout:{tag} docker://{to}"
        ),
    );
}

fn log_in(host: &Host, address: &str) {
    std::fs::create_dir_all(host.home.join(".docker")).unwrap();
    let auths = json!({"auths": {address: {"auth": BASIC}}});
    std::fs::write(host.home.join(".docker/config.json"), auths.to_string()).unwrap();
}

/// A server for `nobody`, who has logged in to a registry that has `busybox`. Returns the registry's address too.
fn with_registry() -> (ServerBuilder, String) {
    let builder = Server::builder();
    let address = start_registry(&builder.host);
    busybox(&builder.host);
    push(&builder.host, "busybox", &format!("{address}/busybox:1"), "");
    log_in(&builder.host, &address);
    (builder, address)
}

#[test]
#[ignore = "needs root, a registry, umoci, skopeo and a Debian root"]
fn apt_and_pip_install_in_a_debian_image() {
    let (builder, address) = with_registry();
    let (host, debian, wheels) = (&builder.host, tool("debian/root.tar"), tool("wheels"));
    sh(
        host,
        &format!(
            r#"
        umoci new --image layout:debian; umoci raw add-layer --image layout:debian {}
        mkdir -p package/{{DEBIAN,var/lib/owned}} mirror; touch package/var/lib/owned/file; chown -R 33:8 package/var/lib/owned
        printf 'Package: owned\nVersion: 1\nArchitecture: all\nMaintainer: A <a@example.com>\nDescription: x\n' >package/DEBIAN/control
        printf '#!/bin/sh -e\nuseradd --system service\nchown service /var/lib/owned\n' >package/DEBIAN/postinst
        chmod +x package/DEBIAN/postinst; dpkg-deb --build package mirror/owned.deb; cp {}/* mirror; cd mirror
        {{ cat ../package/DEBIAN/control; echo "Filename: owned.deb"; echo "Size: $(wc -c <owned.deb)"
           echo "SHA256: $(sha256sum <owned.deb | cut -c-64)"; }} >Packages
        python3 -u -m http.server --bind 127.0.0.1 0 &>../mirror.log &
    "#,
            debian.display(),
            wheels.display()
        ),
    );
    push(host, "debian", &format!("{address}/debian"), "--dest-compress-format zstd");
    let mirror = wait_for("the mirror to listen", || {
        let log = std::fs::read_to_string(host.root.join("mirror.log")).ok()?;
        Some(log.split_once("http://")?.1.split_once('/')?.0.to_owned())
    });
    let server = builder.unprivileged().start();
    let session = server
        .owner_api
        .in_new_session(json!({"image": format!("{address}/debian"), "allow_hosts": [mirror]}));
    session.stdout(&format!(
        "set -e; echo 'deb [trusted=yes] http://{mirror} ./' >/etc/apt/sources.list; apt-get update; apt-get install -y owned
         pip install --break-system-packages --no-index --trusted-host 127.0.0.1 --find-links http://{mirror} pytest"
    ));
    let check = "echo $PWD ${BASH_VERSION:+bash}; id -u; ls /var/lib/owned; id -un service; pytest --version | cut -c-8; trap -p";
    let expected = "/workspace bash\n0\nfile\nservice\npytest 8\n";
    assert_eq!(session.stdout(check), expected);
    assert_eq!(fork(&server.owner_api, &snapshot(&session)).stdout(check), expected);
}

#[test]
#[ignore = "needs root, a registry, umoci and skopeo"]
fn a_tenant_pulls_only_where_it_may_and_only_with_its_own_credentials() {
    let (builder, address) = with_registry();
    let login = builder.host.home.join(".docker/config.json");
    let config = format!(
        "[images]\nregistries = ['{address}']\ndocker_configs.trusted = '{}'",
        login.display()
    );
    let server = builder.config(&config).unprivileged().start();
    let image = json!({"image": format!("{address}/busybox:1")});
    let [stranger, trusted] = ["stranger", "trusted"].map(|name| {
        Api::new(
            &server.url,
            text(&server.owner_api.post("/api/v1/tokens", json!({"name": name})).ok(), "token"),
        )
    });
    let owners = server.owner_api.in_new_session(image.clone());
    make(&stranger, image.clone()).error(403, "forbidden");
    make(&stranger, json!({"snapshot": snapshot(&owners)})).error(404, "not_found");
    assert_eq!(stranger.request("GET", "/api/v1/images").ok()["images"], json!([]));
    assert_eq!(trusted.in_new_session(image).stdout("cat main"), "one\n");
    assert_eq!(stored(&server.host, "images").len(), 1);

    let unlisted = TcpListener::bind("127.0.0.1:0").unwrap();
    for image in [
        format!("{}/x", unlisted.local_addr().unwrap()),
        format!("oci:{}/layout", server.host.root.display()),
    ] {
        make(&trusted, json!({"image": image})).error(403, "forbidden");
    }
    unlisted.set_nonblocking(true).unwrap();
    assert!(unlisted.accept().is_err());
    make(&trusted, json!({"image": format!("{address}/busybox:2")})).error(404, "not_found");
}

/// Stands before the registry. It asks for a bearer token, and cuts each large reply off halfway.
fn start_front(registry: String) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, seen) =
        (listener.local_addr().unwrap().to_string(), Arc::<Mutex<Vec<_>>>::default());
    let (realm, log) = (format!("http://{address}/token"), Arc::clone(&seen));
    let serve = move |mut stream: TcpStream| {
        let mut reader = BufReader::new(&stream);
        // The client tries TLS first.
        reader.fill_buf().ok()?.starts_with(b"GET").then_some(())?;
        let lines: Vec<_> =
            reader.lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let header = |name| lines.iter().find_map(|it| it.strip_prefix(name));
        let (path, range) = (lines[0].split(' ').nth(1)?, header("range: ").unwrap_or("bytes=0-"));
        let (mut head, mut body) = (
            format!("401 No\r\nwww-authenticate: Bearer realm=\"{realm}\",service=\"x\""),
            Vec::new(),
        );
        if path.starts_with("/token") && header("authorization: Basic ") == Some(BASIC) {
            (head, body) = ("200 OK".into(), br#"{"token": "granted"}"#.into());
        } else if header("authorization: Bearer ") == Some("granted") {
            log.lock().unwrap().push(format!("{path} {range}"));
            let request = Api::new("", "")
                .agent
                .get(format!("http://{registry}{path}"))
                .header("authorization", format!("Basic {BASIC}"));
            let request =
                header("range: ").into_iter().fold(request, |it, range| it.header("range", range));
            let mut reply = request.header("accept", header("accept: ")?).call().unwrap();
            (head, body) = (reply.status().to_string(), reply.body_mut().read_to_vec().unwrap());
        }
        write!(
            stream,
            "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
            body.len()
        )
        .ok()?;
        stream.write_all(if body.len() > 200_000 { &body[..body.len() / 2] } else { &body }).ok()
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = serve(stream)));
    (address, seen)
}

#[test]
#[ignore = "needs root, a registry, umoci and skopeo"]
fn many_sessions_share_one_pull_that_uses_a_token_picks_the_platform_and_survives_cuts() {
    let (builder, address) = with_registry();
    sh(
        &builder.host,
        r#"
        umoci new --image layout:other; umoci config --image layout:other --architecture s390x
        own=$(dpkg --print-architecture); kind=application/vnd.oci.image.index.v1+json; name=org.opencontainers.image.ref.name
        jq --arg own $own --arg kind $kind '{schemaVersion: 2, mediaType: $kind, manifests: [.manifests | reverse[]
            | .platform = {os: "linux", architecture: (if .annotations[] == "other" then "s390x" else $own end)}]}' layout/index.json >index
        sum=$(sha256sum <index | cut -c-64); cp index layout/blobs/sha256/$sum
        jq -n "{schemaVersion: 2, manifests: [{mediaType: \"$kind\", digest: \"sha256:$sum\", size: $(wc -c <index),
            annotations: {\"$name\": \"both\"}}]}" >layout/index.json
    "#,
    );
    push(&builder.host, "both", &format!("{address}/both"), "");
    let (front, seen) = start_front(address);
    log_in(&builder.host, &front);
    let server = builder.unprivileged().start();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let session =
                    server.owner_api.in_new_session(json!({"image": format!("{front}/both")}));
                assert_eq!(session.stdout("cat main"), "one\n");
            });
        }
    });
    let mut seen = seen.lock().unwrap().clone();
    assert!(seen.iter().any(|it| !it.ends_with("=0-")), "nothing was resumed: {seen:?}");
    let count = seen.len();
    seen.sort();
    seen.dedup();
    assert_eq!(seen.len(), count, "something was fetched twice: {seen:?}");
}

#[test]
#[ignore = "needs root, a registry, umoci and skopeo"]
fn a_kill_or_a_wrong_digest_leaves_no_image_and_the_cli_lists_pulls_and_prunes() {
    let (builder, address) = with_registry();
    let mut server = builder.env("RUNWARD_TEST_CRASH_AT", "image-unpacked").start();
    let image = format!("{address}/busybox:1");
    assert!(server.owner_api.try_post("/api/v1/sessions", &json!({"image": image})).is_err());
    server.launch.env.clear();
    server.restart();
    let cli = |args: &[&str]| {
        let output =
            server.host.runward(&["images"]).args(args).stdin(Stdio::null()).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(!cli(&[]).contains("busybox"));
    cli(&["prune"]);
    assert_eq!(stored(&server.host, "images"), [""; 0]);

    let flip = "f=$(find registry -name data -size +100k); dd if=$f bs=1k count=1 status=none | tr 'a-mn-z' 'n-za-m' >part; dd if=part of=$f conv=notrunc status=none";
    sh(&server.host, flip);
    assert!(cli(&["pull", &image]).contains("does not match the digest"));
    sh(&server.host, flip);
    assert!(cli(&["pull", &image]).contains(&image));
    let session = server.owner_api.in_new_session(json!({"image": image}));
    assert!(!cli(&["prune"]).contains(&image) && cli(&[]).contains(&image));
    destroy(&session);
    wait_until("it can be pruned", || cli(&["prune"]).contains(&image));
    assert_eq!(stored(&server.host, "images"), [""; 0]);
}

#[test]
#[ignore = "needs root, a registry, umoci and skopeo"]
fn a_runner_pulls_for_itself_and_a_snapshot_reaches_another() {
    let (builder, address) = with_registry();
    std::fs::remove_dir_all(builder.host.home.join(".docker")).unwrap();
    let (server, image) = (builder.start(), format!("{address}/busybox:1"));
    let runners = ["one", "two"].map(|name| {
        Runner::start_with(&server.url, name, &token(&server, &[name, "--runner"]), |host, _| {
            log_in(host, &address)
        })
    });
    wait_until("both are online", || is_online(&server, "one") && is_online(&server, "two"));
    let first = server.owner_api.in_new_session(json!({"image": image, "runner": "one"}));
    first.stdout("rm /data/kept; rm -r /data/dir; mkdir /data/dir; echo two >main");
    let id = snapshot(&first);
    let second = server.owner_api.in_new_session(json!({"snapshot": id, "runner": "two"}));
    assert_eq!(second.stdout("find /data; cat main"), "/data\n/data/dir\ntwo\n");
    assert_eq!(stored(&server.host, "images"), [""; 0]);
    let listed = server.owner_api.request("GET", "/api/v1/images?runner=two").ok();
    assert_eq!(listed["images"].as_array().unwrap().len(), 1);
    make(
        &server.owner_api,
        json!({"image": format!("oci:{}/layout", server.host.root.display()), "runner": "one"}),
    )
    .error(403, "forbidden");

    server.owner_api.request("DELETE", &format!("/api/v1/snapshots/{id}")).ok();
    wait_until("the first runner drops its copy", || {
        stored(&runners[0].host, "snapshots").is_empty()
    });
    assert_eq!(second.stdout("cat main"), "two\n");
    destroy(&second);
    wait_until("the second does too", || stored(&runners[1].host, "snapshots").is_empty());
}
