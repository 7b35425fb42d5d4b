//! The limits of a sandbox that nobody can open, and the messages by which a command shows that it met one.

use runward_protocol::SandboxLevel;
use runward_sandbox::Profile;

use super::Evidence;

struct Limit {
    applies: fn(&Profile) -> bool,
    signs: &'static [&'static str],
    note: &'static str,
}

fn is_landlock(profile: &Profile) -> bool {
    profile.level == SandboxLevel::Landlock
}

const LIMITS: [Limit; 7] = [
    Limit {
        applies: |profile| !profile.overlaid().is_empty(),
        signs: &["Invalid cross-device link", "EXDEV", "Cross-device link"],
        note: "A directory that came with the session's image or snapshot cannot be renamed in one step. `mv` works, by \
               copying it.",
    },
    Limit {
        applies: Profile::needs_proxy,
        signs: &[
            "failure in name resolution",
            "Could not resolve host",
            "Network is unreachable",
            "EAI_AGAIN",
            "ENETUNREACH",
            "UnknownHostException",
        ],
        note: "The sandbox has no DNS and no direct network. A program must use the proxy in HTTPS_PROXY, or the owner must \
               set `sandbox.network = \"open\"`.",
    },
    Limit {
        applies: Profile::is_confined,
        signs: &[
            "\"no new privileges\" flag",
            "sudo: must be setuid",
            "sudo must be owned by uid 0",
            "sudo.conf is owned by uid",
        ],
        note: "No command can gain privileges in the sandbox, so `sudo` does not work. Ask the owner to run that step.",
    },
    Limit {
        applies: Profile::is_confined,
        signs: &[
            "connect to the Docker daemon",
            "connect to the docker API",
            "Failed to connect to bus",
        ],
        note: "The sandbox has none of the host's Unix sockets, such as Docker's. Ask the owner to run that step.",
    },
    Limit {
        applies: Profile::is_confined,
        signs: &[
            "unshare failed",
            "No usable sandbox",
            "to create new namespace",
            "Creating new namespace failed",
            "Failed to move to new namespace",
        ],
        note: "A command in the sandbox cannot make namespaces for a sandbox of its own. Chromium needs `--no-sandbox`.",
    },
    Limit {
        applies: is_landlock,
        signs: &["Address already in use", "address already in use"],
        note: "At level `landlock`, ports are shared with the host and with other sessions. Try another port.",
    },
    Limit {
        applies: is_landlock,
        signs: &[
            "/dev/pts/",
            "out of pty devices",
            "/dev/shm/",
            "directory '/tmp'",
            "/tmp/*",
            "Address family not supported",
            "Protocol not supported",
        ],
        note: "At level `landlock`, commands have only TCP and Unix sockets, terminals from `openpty`, and their own files \
               in /tmp and /dev/shm, which they cannot list. `runward doctor` says how to get level `full`.",
    },
];

const UNIX_SOCKETS: &str = "At level `landlock`, a Unix socket can be reached only if this session bound it by its real, absolute path.";

/// For a job that failed.
pub fn notes_on_limits(
    Evidence { profile, errors, is_embedded, command, .. }: &Evidence,
) -> impl Iterator<Item = String> {
    let is_met = |limit: &&Limit| {
        !*is_embedded
            && (limit.applies)(profile)
            && limit.signs.iter().any(|sign| errors.contains(sign))
    };
    let is_socket_refused = is_landlock(profile)
        && ["Connection refused", "ECONNREFUSED"].iter().any(|sign| errors.contains(sign))
        && [".sock'", ".sock\"", ".sock ", "AF_UNIX"]
            .iter()
            .any(|sign| format!("{command} ").contains(sign));
    let notes = LIMITS.iter().filter(is_met).map(|limit| limit.note);
    notes.chain(is_socket_refused.then_some(UNIX_SOCKETS)).map(str::to_owned)
}
