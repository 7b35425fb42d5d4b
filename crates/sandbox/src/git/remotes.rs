//! Where a push would go.

use std::path::{Path, PathBuf};

use super::Settings;
use crate::Host;

#[derive(Default)]
pub struct PushTargets {
    /// Each as `host:port`.
    pub hosts: Vec<String>,
    /// The real paths of repositories on this machine.
    pub paths: Vec<PathBuf>,
    /// Each address is a path.
    pub is_local: bool,
}

/// Where `git push [remote]` could go in `directory`.
pub fn push_targets(host: &Host, directory: &Path, remote: Option<&str>) -> PushTargets {
    let settings = Settings::read(host, Some(directory));
    let of_branches = settings.own_values(|key| {
        key.starts_with("branch.") && (key.ends_with(".remote") || key.ends_with(".pushremote"))
    });
    let remotes = match remote.or(settings.get("remote.pushdefault")) {
        Some(remote) => vec![remote],
        // Which one depends on the branch, and the same command line may change that first.
        None => of_branches.into_iter().chain(["origin"]).collect(),
    };
    let urls = remotes.into_iter().flat_map(|remote| {
        let listed = ["pushurl", "url"]
            .map(|field| settings.own_values(|key| key == format!("remote.{remote}.{field}")));
        listed.into_iter().find(|urls| !urls.is_empty()).unwrap_or_else(|| vec![remote])
    });
    let mut urls: Vec<_> = urls.map(|url| settings.rewritten(url)).collect();
    urls.sort();
    urls.dedup();
    let mut hosts: Vec<String> = urls.iter().filter_map(|url| host_of(url)).collect();
    hosts.dedup();
    let paths: Vec<_> = urls.iter().filter_map(|url| repository_at(host, directory, url)).collect();
    PushTargets {
        hosts,
        is_local: urls
            .iter()
            .all(|url| url.starts_with(['/', '.', '~']) || url.starts_with("file://")),
        paths,
    }
}

fn repository_at(host: &Host, directory: &Path, url: &str) -> Option<PathBuf> {
    let path = url
        .strip_prefix("file://")
        .or(Some(url).filter(|url| !url.contains(':') || cfg!(windows)))?;
    let path = match path.strip_prefix("~/") {
        Some(rest) => host.home.as_ref()?.join(rest),
        None => directory.join(path),
    };
    let is_repository = |it: &PathBuf| it.join("HEAD").is_file() && it.join("objects").is_dir();
    let found = [path.join(".git"), path.clone(), path.with_added_extension("git")]
        .into_iter()
        .find(is_repository)?;
    runward_os::real_path(found).ok()
}

fn host_of(url: &str) -> Option<String> {
    let (authority, usual_port) = match url.split_once("://") {
        Some((scheme, rest)) => {
            let ports = [("https", 443), ("http", 80), ("ssh", 22), ("git+ssh", 22), ("git", 9418)];
            (rest.split('/').next()?, ports.iter().find(|(known, _)| *known == scheme)?.1)
        }
        // `user@host:path`, unless a slash before the colon makes it a path.
        None => (
            url.split_once(':').map(|(before, _)| before).filter(|before| !before.contains('/'))?,
            22,
        ),
    };
    let host = authority.rsplit('@').next().filter(|host| !host.contains('*'))?;
    Some(if host.rsplit(']').next()?.contains(':') {
        host.to_owned()
    } else {
        format!("{host}:{usual_port}")
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_form_of_address_gives_its_host_and_never_its_password() {
        for (url, host) in [
            ("https://user:pw@example.com/a.git", Some("example.com:443")),
            ("http://127.0.0.1:8080/a", Some("127.0.0.1:8080")),
            ("ssh://git@[::1]/a", Some("[::1]:22")),
            ("git@example.com:a/b.git", Some("example.com:22")),
            ("https://*.example.com/a", None),
            ("../a:b", None),
            ("file:///a", None),
            ("origin", None),
        ] {
            assert_eq!(super::host_of(url).as_deref(), host, "{url}");
        }
    }
}
