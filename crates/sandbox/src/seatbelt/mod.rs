//! A session's profile in Seatbelt's language. Nothing here calls macOS, so it is tested on Linux too.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use runward_guard::{Class, SETTINGS};

use crate::git::Protection;
use crate::unix::linked_home;
use crate::{Access, Profile};

/// Real paths, since Seatbelt judges a file by where it is. Not all of `/System`, which leads to the users' files.
const SYSTEM: [&str; 25] = [
    "/bin",
    "/sbin",
    "/usr",
    "/opt",
    "/nix/store",
    "/private/etc",
    "/private/var/db/dyld",
    "/private/var/db/timezone",
    "/private/var/select",
    "/System/Cryptexes",
    "/System/Library",
    "/System/iOSSupport",
    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Fonts",
    "/Library/Frameworks",
    "/Library/Java",
    "/Library/Perl",
    "/Library/Python",
    "/Library/Ruby",
    "/Library/TeX",
    "/Library/Preferences/.GlobalPreferences.plist",
    "/Library/Preferences/Logging",
    "/Library/Preferences/com.apple.dt.Xcode.plist",
];
/// Where Homebrew's services keep their data.
const PRIVATE: [&str; 2] = ["/opt/homebrew/var", "/usr/local/var"];

// A rule for a wildcard does not override one for a single operation, so allowing and denying use the same names.
const READ: &str = "file-read-data file-read-xattr file-clone";
const WRITE: &str = "file-write* file-link";
const UNIX_SOCKETS: &str = "network-bind network-inbound network-outbound";

/// At one path, the later of these wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Read,
    Write,
    Hidden,
}

pub struct Rules {
    pub text: String,
    /// The text holds no path of the user's, only the names of these.
    pub parameters: Vec<(String, PathBuf)>,
}

impl Rules {
    pub fn new(profile: &Profile) -> Self {
        let mut rules = Self { text: include_str!("base.sb").into(), parameters: Vec::new() };
        let places = places(profile);
        for (path, reach) in &places {
            let verdict = match reach {
                Reach::Read => format!("allow {READ}"),
                Reach::Write => format!("allow {READ} {WRITE} {UNIX_SOCKETS}"),
                Reach::Hidden => format!("deny {READ} {WRITE} {UNIX_SOCKETS}"),
            };
            rules.add(&verdict, "subpath", path);
        }
        rules.hide(profile);
        rules.guard(profile, &places);
        rules.allow_network(profile);
        rules
    }

    fn add(&mut self, verdict: &str, filter: &str, path: &Path) {
        let name = format!("PATH_{}", self.parameters.len());
        self.text += &format!("({verdict} ({filter} (param \"{name}\")))\n");
        self.parameters.push((name, path.to_owned()));
    }

    /// A pattern becomes a regular expression, which only counts inside the workspace.
    fn hide(&mut self, profile: &Profile) {
        for pattern in profile.hide.iter().filter(|pattern| !pattern.starts_with('!')) {
            let name = format!("PATH_{}", self.parameters.len());
            let top = format!(
                "(string-append \"^\" (regex-quote (param \"{name}\")) {:?})",
                regex_of(pattern)
            );
            self.text += &format!("(deny {READ} {WRITE} (regex {top}))\n");
            self.parameters.push((name, profile.workspace.clone()));
        }
    }

    fn guard(&mut self, profile: &Profile, places: &[(PathBuf, Reach)]) {
        let mut fixed: Vec<PathBuf> = places.iter().map(|(path, _)| path.clone()).collect();
        let settings =
            SETTINGS.iter().filter(|_| profile.is_attached() && !profile.unlocked.settings);
        let settings =
            settings.map(|name| (profile.workspace.join(name), Protection::Locked(Class::Setting)));
        for (path, protection) in profile.protections().into_iter().chain(settings) {
            // Git could change nothing in a config that Seatbelt locked, so that is left to the warden.
            if matches!(protection, Protection::Locked(class) if class != Class::GitConfig && !profile.unlocked.opens(class))
            {
                self.add(&format!("deny {WRITE}"), "subpath", &path);
            }
            fixed.extend((protection != Protection::Locked(Class::GitConfig)).then_some(path));
        }
        // Rules go by path, so renaming a directory would take what is in it out from under them.
        let is_writable = |path: &&Path| {
            places.iter().any(|(place, reach)| *reach == Reach::Write && path.starts_with(place))
        };
        let pinned: BTreeSet<&Path> =
            fixed.iter().flat_map(|path| path.ancestors()).filter(is_writable).collect();
        pinned.into_iter().for_each(|path| self.add("deny file-write-unlink", "literal", path));
    }

    fn allow_network(&mut self, profile: &Profile) {
        if profile.open_network {
            self.text += include_str!("open_network.sb");
            return;
        }
        // Java listens on `::ffff:127.0.0.1`, which `localhost` does not match. Only a wildcard does, and that would let
        // other machines connect too. So commands get `java.net.preferIPv4Stack`.
        self.text += "(allow network-bind network-inbound (local tcp \"localhost:*\"))\n";
        // Seatbelt cannot tell the session's own servers from the host's, so each port has to be named.
        for port in profile.loopback_ports.iter().chain(&profile.proxy_port) {
            self.text += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
        }
    }
}

/// What follows the workspace's path in all that a line of a `.gitignore` covers.
fn regex_of(pattern: &str) -> String {
    let pattern = pattern.trim_end_matches('/');
    let mut regex = String::from(if pattern.contains('/') { "/" } else { "/(.*/)?" });
    let mut rest = pattern.trim_start_matches('/');
    while let Some(next) = rest.chars().next() {
        let wildcards = [("**/", "(.*/)?"), ("*", "[^/]*"), ("?", "[^/]"), ("[!", "[^")];
        let wildcard = wildcards.into_iter().find(|(written, _)| rest.starts_with(written));
        match wildcard {
            Some((_, meaning)) => regex += meaning,
            None => {
                regex.extend(".+()|^${}".contains(next).then_some('\\').into_iter().chain([next]))
            }
        }
        rest = &rest[wildcard.map_or(next.len_utf8(), |(written, _)| written.len())..];
    }
    regex + "(/.*)?$"
}

/// Each directory comes before what is in it, so the rule for the nearest one wins.
fn places(profile: &Profile) -> Vec<(PathBuf, Reach)> {
    let provided = profile.provided_files().into_iter().map(|(name, _)| profile.provided(name));
    let own = provided.chain([profile.log_dir.clone()]);
    let readable = SYSTEM.map(PathBuf::from).into_iter().chain(own);
    let writable =
        linked_home::writable_directories(profile).into_iter().chain([profile.workspace.clone()]);
    let hidden = PRIVATE.map(PathBuf::from).into_iter().chain(profile.view.hidden.iter().cloned());
    let granted = profile.view.grants.iter().chain(&profile.opened).map(|grant| {
        (grant.path.clone(), if grant.access == Access::Write { Reach::Write } else { Reach::Read })
    });
    let all: BTreeSet<_> = granted
        .chain(readable.map(|path| (path, Reach::Read)))
        .chain(writable.map(|path| (path, Reach::Write)))
        .chain(hidden.map(|path| (path, Reach::Hidden)))
        .collect();
    // A profile's size is limited, and each of Homebrew's packages is a grant that `/opt` already covers.
    let mut needed: Vec<(PathBuf, Reach)> = Vec::new();
    for (path, reach) in all {
        let around = needed.iter().rfind(|(outer, _)| path.starts_with(outer));
        if reach != Reach::Read || around.is_none_or(|(_, outer)| *outer == Reach::Hidden) {
            needed.push((path, reach));
        }
    }
    needed
}
