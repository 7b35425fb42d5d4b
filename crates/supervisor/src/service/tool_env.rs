//! The variables that make ordinary tools work in the sandbox, and that only the supervisor knows the values of.

use std::net::SocketAddr;

use runward_protocol::{Env, SandboxLevel};
use runward_sandbox::Profile;

use super::Shared;

impl Shared {
    pub(super) fn add_tool_env(&self, env: &mut Env) {
        let profile = &self.setup.profile;
        if let Some(socket) = self.ssh_agent_inside() {
            env.insert("SSH_AUTH_SOCK".into(), socket.to_string_lossy().into_owned());
        }
        let mut java = Vec::new();
        if matches!(profile.level, SandboxLevel::Landlock | SandboxLevel::Seatbelt) {
            // A socket's path may be only about 100 bytes long, and browsers put theirs in `TMPDIR`.
            if let Some(short) =
                self.sandbox.broker().ok().and_then(|broker| broker.temporary_dir())
                && let Some(long) = env.get_mut("TMPDIR").filter(|it| {
                    profile.scratch_dir().to_str().is_some_and(|own| it.starts_with(own))
                })
            {
                *long = short.to_string_lossy().into_owned();
            }
            // Neither zsh nor Java reads `TMPDIR`.
            if let Some(directory) = env.get("TMPDIR").cloned() {
                env.entry("TMPPREFIX".into()).or_insert_with(|| format!("{directory}/zsh"));
                java.push(format!("java.io.tmpdir=\"{directory}\""));
            }
        }
        // Nor does Java read `HOME`.
        java.extend(
            env.get("HOME")
                .filter(|_| profile.is_confined())
                .map(|home| format!("user.home=\"{home}\"")),
        );
        if let Some(proxy) = self.network.proxy.get() {
            add_proxy(env, profile, proxy);
            let (host, port) = (proxy.ip(), proxy.port());
            java.extend(
                ["http", "https"]
                    .map(|it| format!("{it}.proxyHost={host} -D{it}.proxyPort={port}")),
            );
            // Maven's resolver follows those only when it is told to.
            java.push("aether.connector.http.useSystemProperties=true".into());
            java.extend(
                (profile.level == SandboxLevel::Seatbelt)
                    .then(|| "java.net.preferIPv4Stack=true".into()),
            );
        }
        if !java.is_empty() {
            prepend(env, "JAVA_TOOL_OPTIONS", format!("-D{}", java.join(" -D")));
        }
    }
}

fn add_proxy(env: &mut Env, profile: &Profile, proxy: SocketAddr) {
    // A SOCKS address in ALL_PROXY stops Python's httpx from starting unless an extra package is installed.
    let through_proxy =
        ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, format!("http://{proxy}")));
    let others = [
        ("NO_PROXY", profile.unproxied_hosts().into()),
        ("SOCKS_PROXY", format!("socks5h://{proxy}")),
    ];
    for (name, value) in through_proxy.into_iter().chain(others) {
        env.entry(name.to_lowercase()).or_insert_with(|| value.clone());
        env.entry(name.to_owned()).or_insert(value);
    }
    for name in ["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"] {
        env.entry(name.into()).or_insert_with(|| format!("http://{proxy}"));
    }
    env.entry("NODE_USE_ENV_PROXY".into()).or_insert_with(|| "1".into());
    prepend(
        env,
        "NODE_OPTIONS",
        format!("--require {:?}", profile.node_preload().to_string_lossy()),
    );
}

/// The user's own options come last, and so win.
fn prepend(env: &mut Env, name: &str, ours: String) {
    match env.get_mut(name) {
        Some(given) if given.contains(&ours) => {}
        Some(given) => *given = format!("{ours} {given}"),
        None => _ = env.insert(name.into(), ours),
    }
}
