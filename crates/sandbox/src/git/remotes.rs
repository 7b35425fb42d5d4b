//! Where a push would go.

use std::path::Path;

use super::Settings;
use crate::Host;

/// The `host:port` of each address that `git push [remote]` could use in `directory`. Local paths have none.
pub fn push_hosts(host: &Host, directory: &Path, remote: Option<&str>) -> Vec<String> {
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
    let mut hosts: Vec<String> = urls.filter_map(host_of).collect();
    hosts.sort();
    hosts.dedup();
    hosts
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
