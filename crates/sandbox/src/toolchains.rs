//! Works out what the programs on a `PATH` need, and no more of the user's files than that.

use std::path::{Path, PathBuf};

use runward_os::real_path;

use crate::profile::SYSTEM_DIRECTORIES;
use crate::{Access, Grant, Host, View};

/// Each names a toolchain's directory.
pub const TOOLCHAIN_VARIABLES: [&str; 12] = [
    "CARGO_HOME",
    "RUSTUP_HOME",
    "PYENV_ROOT",
    "NVM_DIR",
    "RBENV_ROOT",
    "ASDF_DATA_DIR",
    "VOLTA_HOME",
    "SDKMAN_DIR",
    "BUN_INSTALL",
    "GOROOT",
    "JAVA_HOME",
    "DOTNET_ROOT",
];

/// Each names the certificates that the user trusts.
pub const CERTIFICATE_VARIABLES: [&str; 9] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
];

/// Directories that a version manager owns, wherever they are, with the neighbours that each needs.
const MANAGERS: [(&str, &[&str]); 14] = [
    (".cargo", &[".rustup"]),
    (".rustup", &[]),
    (".pyenv", &[]),
    (".nvm", &[]),
    (".rbenv", &[]),
    (".rvm", &[]),
    (".asdf", &[".tool-versions"]),
    (".volta", &[]),
    (".sdkman", &[]),
    (".bun", &[]),
    (".ghcup", &[]),
    (".linuxbrew", &[]),
    ("mise", &["../../.config/mise/config.toml"]),
    ("fnm", &[]),
];

/// Package caches, and runtimes that a project's own files point to, under the home directory.
const CACHES: [&str; 20] = [
    ".pyenv/versions",
    ".npm/_cacache",
    ".cache/pip",
    ".cache/uv",
    ".cache/yarn",
    ".cache/pnpm",
    ".cache/node",
    ".cache/node-gyp",
    ".cache/deno",
    ".cache/go-build",
    ".cache/ms-playwright",
    ".local/share/pnpm/store",
    ".local/share/uv/python",
    ".yarn/berry/cache",
    "go/pkg",
    ".m2/repository",
    ".m2/wrapper",
    ".gradle/caches",
    ".gradle/wrapper",
    ".nuget/packages",
];

/// A directory that holds `bin` and one of these is an installation.
const INSTALLATION_MARKS: [&str; 6] =
    ["lib", "lib64", "libexec", "pyvenv.cfg", "conda-meta", "versions"];
/// One that holds any of these is somebody's project, whatever else it holds.
const PROJECT_MARKS: [&str; 7] =
    [".git", ".env", "package.json", "Gemfile", "Cargo.toml", "pyproject.toml", "mix.exs"];
pub const KEY_DIRECTORIES: [&str; 5] = [".ssh", ".gnupg", ".aws", ".kube", ".password-store"];
/// These hold much besides tools.
const SHARED: [&str; 14] = [
    "/",
    "/tmp",
    "/home",
    "/var",
    "/run",
    "/srv",
    "/mnt",
    "/root",
    "/Users",
    "/Volumes",
    "/Library",
    "/private",
    "/private/tmp",
    "/private/var",
];
const SHARED_IN_HOME: [&str; 6] =
    [".local", ".local/share", ".config", ".cache", "Library", "Library/Application Support"];
/// How far to follow a program to the installation that it belongs to, as from a link to a venv to its Python.
const MAX_HOPS: u8 = 3;

struct Discovery<'a> {
    host: &'a Host,
    workspace: Option<&'a Path>,
    view: View,
    visited: Vec<PathBuf>,
}

pub fn discover(host: &Host, workspace: Option<&Path>, path: &str) -> View {
    workspace.inspect(|workspace| host.note_workspace(workspace));
    let mut discovery = Discovery { host, workspace, view: View::default(), visited: Vec::new() };
    let named_by =
        |names: &'static [&str]| names.iter().filter_map(|name| host.env.get(*name)).map(Path::new);
    named_by(&TOOLCHAIN_VARIABLES).for_each(|root| discovery.grant(root, Access::Layered));
    named_by(&CERTIFICATE_VARIABLES).for_each(|file| discovery.grant(file, Access::Read));
    std::env::split_paths(path).for_each(|entry| discovery.add_directory(&entry, MAX_HOPS));
    if let Some(home) = &host.home {
        CACHES.iter().for_each(|cache| discovery.grant(&home.join(cache), Access::Layered));
    }
    let mut view = discovery.view;
    view.toolchains = view.grants.iter().map(|grant| grant.path.clone()).collect();
    view
}

/// Grants reading of those of `paths` that are safe to show.
pub fn readable(
    host: &Host,
    workspace: Option<&Path>,
    paths: impl Iterator<Item = PathBuf>,
) -> View {
    let mut discovery = Discovery { host, workspace, view: View::default(), visited: Vec::new() };
    paths.for_each(|path| discovery.grant(&path, Access::Read));
    discovery.view
}

impl Discovery<'_> {
    /// The real path, unless an agent could have had a say in where it leads.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let real =
            real_path(path).ok().filter(|real| path.is_absolute() && real.to_str().is_some())?;
        let in_workspace =
            |part: &Path| real_path(part).is_ok_and(|part| self.host.is_workspace(&part));
        let is_safe = if real == path {
            !self.host.is_workspace(&real)
        } else {
            !path.ancestors().any(in_workspace)
        };
        let holds_keys = real.iter().any(|part| KEY_DIRECTORIES.iter().any(|name| part == *name));
        (is_safe && !holds_keys).then_some(real)
    }

    fn is_too_wide(&self, real: &Path) -> bool {
        let home = self.host.home.as_deref();
        let shared = SHARED_IN_HOME.map(|inner| home.map(|home| home.join(inner)));
        SHARED.iter().any(|wide| real == Path::new(wide))
            || home.is_some_and(|home| home.starts_with(real))
            || shared.iter().flatten().any(|shared| shared == real)
            || self.workspace.is_some_and(|workspace| workspace.starts_with(real))
    }

    fn grant(&mut self, path: &Path, access: Access) {
        let Some(real) = self.resolve(path).filter(|real| !self.is_too_wide(real)) else { return };
        self.view.alias(path, &real);
        // Under /opt a grant says that the directory is wanted even if only its owner may read it.
        let is_system =
            SYSTEM_DIRECTORIES.iter().any(|system| *system != "/opt" && real.starts_with(system));
        if !is_system || access == Access::Layered && real.starts_with("/usr/local") {
            self.view.add(Grant {
                access: if real.is_dir() { access } else { Access::Read },
                path: real,
            });
        }
    }

    fn add_directory(&mut self, entry: &Path, hops: u8) {
        let Some(real) =
            self.resolve(entry).filter(|real| real.is_dir() && !self.is_too_wide(real))
        else {
            return;
        };
        self.grant(entry, Access::Read);
        // The system's own links stay within the system.
        if hops == 0
            || self.visited.contains(&real)
            || ["/usr/bin", "/usr/sbin", "/bin", "/sbin"]
                .iter()
                .any(|system| real == Path::new(system))
        {
            return;
        }
        self.visited.push(real.clone());
        self.add_installation(entry);
        self.add_installation(&real);
        for link in std::fs::read_dir(&real).into_iter().flatten().flatten() {
            if link.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.add_linked_program(&link.path(), hops - 1);
            }
        }
    }

    /// Grants what the programs in `bin` belong to, and says whether there was such a thing.
    fn add_installation(&mut self, bin: &Path) -> bool {
        let is_named =
            |directory: &Path, name: &str| directory.file_name().is_some_and(|own| own == name);
        for root in bin.ancestors() {
            if let Some((_, neighbours)) = MANAGERS.iter().find(|(name, _)| is_named(root, name)) {
                self.grant(root, Access::Layered);
                neighbours
                    .iter()
                    .for_each(|name| self.grant(&root.with_file_name(name), Access::Layered));
                return true;
            }
        }
        if let Some(packages) = bin.ancestors().filter(|root| is_named(root, "node_modules")).last()
        {
            self.grant(packages, Access::Read);
            return true;
        }
        let Some(prefix) = bin.parent().filter(|_| {
            ["bin", "sbin", "shims", "condabin"].iter().any(|name| is_named(bin, name))
        }) else {
            return false;
        };
        let has_any = |marks: &[&str]| marks.iter().any(|mark| prefix.join(mark).exists());
        if is_named(prefix, ".local") {
            self.grant(&prefix.join("lib"), Access::Layered);
        } else if has_any(&INSTALLATION_MARKS) && !has_any(&PROJECT_MARKS) {
            self.grant(prefix, Access::Read);
        } else {
            return false;
        }
        true
    }

    fn add_linked_program(&mut self, link: &Path, hops: u8) {
        let target = std::fs::read_link(link)
            .ok()
            .zip(link.parent())
            .map(|(target, directory)| directory.join(target));
        let Some((target, real)) =
            target.and_then(|target| Some((target.clone(), self.resolve(&target)?)))
        else {
            return;
        };
        let Some(bin) = real
            .parent()
            .filter(|bin| Some(*bin) != link.parent() && real.metadata().is_ok_and(is_program))
        else {
            return;
        };
        if target.components().all(|part| part != std::path::Component::ParentDir) {
            self.view.alias(&target, &real);
        }
        if self.add_installation(bin) {
            self.add_directory(bin, hops);
        } else {
            self.grant(&real, Access::Read);
        }
    }
}

fn is_program(file: std::fs::Metadata) -> bool {
    #[cfg(unix)]
    return file.is_file() && std::os::unix::fs::MetadataExt::mode(&file) & 0o111 != 0;
    #[cfg(windows)]
    return file.is_file();
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    /// Makes executable files under a new home, and lists what a `PATH` of `entries` is granted.
    fn granted(files: &[&str], links: &[(&str, &str)], entries: &[&str]) -> Vec<String> {
        let directory = tempfile::tempdir().unwrap();
        let home = directory.path().canonicalize().unwrap();
        for name in files.iter().chain(links.iter().map(|(link, _)| link)) {
            std::fs::create_dir_all(home.join(name).parent().unwrap()).unwrap();
        }
        for name in files {
            std::fs::write(home.join(name), "").unwrap();
            let mode = if name.contains("private") { 0o600 } else { 0o755 };
            std::fs::set_permissions(home.join(name), std::fs::Permissions::from_mode(mode))
                .unwrap();
        }
        links
            .iter()
            .for_each(|(link, target)| symlink(home.join(target), home.join(link)).unwrap());
        let path: Vec<_> =
            entries.iter().map(|entry| home.join(entry).display().to_string()).collect();
        let view = discover(
            &Host::with_home(Some(home.clone()), Default::default()),
            Some(&home.join("work")),
            &path.join(":"),
        );
        let mut paths: Vec<_> = view
            .grants
            .iter()
            .map(|grant| grant.path.strip_prefix(&home).unwrap().display().to_string())
            .collect();
        paths.sort();
        paths
    }

    #[test]
    fn a_manager_brings_its_whole_directory_and_its_neighbours() {
        let files =
            [".cargo/bin/cargo", ".rustup/settings.toml", ".pyenv/shims/python", ".nvm/nvm.sh"];
        assert_eq!(
            granted(&files, &[], &[".cargo/bin", ".pyenv/shims"]),
            [".cargo", ".pyenv", ".rustup"]
        );
    }

    #[test]
    fn an_installation_is_granted_and_a_project_or_a_home_is_not() {
        let files = [
            "sdk/bin/x",
            "sdk/lib/y",
            "app/bin/x",
            "app/lib/y",
            "app/.env",
            "bin/x",
            "lib/y",
            ".local/bin/x",
            ".local/share/key",
        ];
        assert_eq!(
            granted(&files, &[], &["sdk/bin", "app/bin", "bin", ".local/bin", ""]),
            [".local/bin", "app/bin", "bin", "sdk"]
        );
    }

    #[test]
    fn links_lead_to_programs_and_never_to_other_files() {
        let files = [
            "tool/bin/x",
            "tool/pyvenv.cfg",
            "python/bin/python",
            "python/lib/y",
            "lone/x",
            "lone/notes",
            "private/id",
        ];
        let links = [
            ("bin/x", "tool/bin/x"),
            ("tool/bin/python", "python/bin/python"),
            ("bin/y", "lone/x"),
            ("bin/z", "private/id"),
        ];
        assert_eq!(granted(&files, &links, &["bin"]), ["bin", "lone/x", "python", "tool"]);
    }

    #[test]
    fn nothing_is_followed_through_the_workspace() {
        let links =
            [("work/bin", "private"), ("door", "work"), ("work/venv/bin/python", "sdk/bin/x")];
        assert_eq!(
            granted(
                &["private/id", "sdk/bin/x"],
                &links,
                &["work/bin", "door/bin", "work/venv/bin"]
            ),
            [""; 0]
        );
    }
}
