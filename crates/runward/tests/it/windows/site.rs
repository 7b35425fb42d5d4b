//! A Windows user, and a Linux server that the user's runner has joined.

use std::fs::{self, File};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::harness::{Api, Host, Server, TIMEOUT, repository, wait_until};
use crate::runners::site::{NAME, is_online, token};

const EXE: &str = "target/cross/x86_64-pc-windows-gnu/debug/runward.exe";

static FIXTURE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let built = Command::new("x86_64-w64-mingw32-gcc")
        .args(["-municode", "-Wall", "-Werror", "-s", "-o", "fixture.exe"])
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/windows/fixture.c"))
        .current_dir(&directory)
        .status();
    assert!(built.unwrap().success());
    fs::read(directory.path().join("fixture.exe")).unwrap()
});

/// Wine shows the whole Linux file system as drive Z.
pub fn windows_path(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', r"\")
}

/// A user's directories under Wine, with `fixture.exe` on `PATH`. Dropping it ends the user's processes.
pub struct Wine {
    pub host: Host,
    /// The first directory of `PATH`.
    pub bin: PathBuf,
    /// Searched after it.
    pub more_path: Vec<PathBuf>,
    locale: &'static str,
}

impl Wine {
    /// With OEM code page 437.
    pub fn new() -> Self {
        Self::with_locale("en_US")
    }

    /// `zh_CN` has code page 936.
    pub fn with_locale(locale: &'static str) -> Self {
        // Started from here, Wine's own processes belong to no test's host.
        let mut start = Command::new(repository().join("scripts/wine"));
        assert!(
            start.arg("--start").env("RUNWARD_WINE_LOCALE", locale).status().unwrap().success()
        );
        let host = Host::new();
        let bin = host.root.join("bin");
        fs::create_dir(&bin).unwrap();
        fs::write(bin.join("fixture.exe"), &*FIXTURE).unwrap();
        Self { host, bin, more_path: Vec::new(), locale }
    }

    /// `runward.exe`, in the workspace.
    pub fn runward(&self, args: &[&str]) -> Command {
        let project = repository();
        let mut command = self.host.program(project.join("scripts/wine"));
        let path: Vec<_> =
            [&self.bin].into_iter().chain(&self.more_path).map(|it| windows_path(it)).collect();
        command
            .arg(project.join(EXE))
            .args(args)
            .env("RUNWARD_WINE_LOCALE", self.locale)
            .envs(std::env::var_os("RUNWARD_TEST_TOOLS").map(|tools| ("RUNWARD_TEST_TOOLS", tools)))
            .env("WINEPATH", path.join(";"))
            .env("RUNWARD_STATE_DIR", windows_path(&self.host.state))
            .env("RUNWARD_CONFIG", windows_path(&self.host.config))
            // Every process that Wine starts keeps this, so the host knows them for its own.
            .env("RUNWARD_TEST_HOME", &self.host.home);
        command
    }

    /// How many of the user's processes are `fixture MODE`.
    pub fn count(&self, mode: &str) -> usize {
        let ending = format!("fixture.exe {mode}");
        self.host.processes().iter().filter(|process| process.command.ends_with(&ending)).count()
    }
}

/// It dereferences to an [`Api`] with the agent's token, in a session attached to `workspace` on the Windows runner.
pub struct Site {
    api: Api,
    /// As Linux names it.
    pub workspace: PathBuf,
    runner: Child,
    command: Command,
    pub wine: Wine,
    pub server: Server,
}

impl Site {
    pub fn new() -> Self {
        Self::on(Wine::new())
    }

    pub fn on(wine: Wine) -> Self {
        let server = Server::start();
        let workspace = wine.host.workspace.clone();
        let mut command = wine.runward(&["runner", "--server", &server.url, "--name", NAME]);
        let log = File::create(wine.host.root.join("log")).unwrap();
        command
            .args(["--root", ".", "--sandbox", "none"])
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let runner =
            command.env("RUNWARD_TOKEN", token(&server, &[NAME, "--runner"])).spawn().unwrap();
        let mut site = Self { api: server.api.clone(), workspace, runner, command, wine, server };
        site.await_runner();
        let request = json!({"workspace": windows_path(&site.workspace), "tenant": "default", "runner": NAME});
        site.api.session = site.server.owner_api.in_new_session(request).session;
        site
    }

    fn await_runner(&mut self) {
        wait_until("the runner to be online", || {
            assert!(self.runner.try_wait().unwrap().is_none(), "the runner exited");
            is_online(&self.server, NAME)
        });
    }

    /// Kills the runner's own process, calls `meanwhile`, and starts another.
    pub fn restart_runner(&mut self, meanwhile: impl FnOnce(&Self)) {
        self.runner.kill().unwrap();
        self.runner.wait().unwrap();
        wait_until("the runner to be offline", || !is_online(&self.server, NAME));
        meanwhile(self);
        self.runner = self.command.spawn().unwrap();
        self.await_runner();
    }

    /// Runs the fixture to its end.
    #[track_caller]
    pub fn fixture(&self, args: &[&str]) -> Value {
        self.fixture_with(args, json!({}))
    }

    #[track_caller]
    pub fn fixture_with(&self, args: &[&str], mut fields: Value) -> Value {
        (fields["executable"], fields["args"]) = ("fixture".into(), args.into());
        fields.as_object_mut().unwrap().entry("wait_secs").or_insert(TIMEOUT.as_secs().into());
        self.act("run_process", fields)
    }

    pub fn file(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.workspace.join(name)).ok()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.workspace.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

impl Deref for Site {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.runner.kill();
        let _ = self.runner.wait();
        if std::thread::panicking() {
            let log = fs::read(self.wine.host.root.join("log")).unwrap();
            eprintln!("runner log:\n{}", String::from_utf8_lossy(&log));
        }
    }
}
