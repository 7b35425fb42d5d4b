//! Whole projects with real tools, as an ordinary user. The same steps run with no sandbox first, and each must then
//! give the same result in a sandbox, at its first try.

use std::path::Path;

use super::git::repository;
use super::tools::with_node;
use super::{Case, put, set_up};
use crate::harness::{Host, Server, ServerBuilder, text, tool, wait_for};

/// Each step, and how many questions it may ask.
type Steps<'a> = &'a [(&'a str, usize)];

/// Serves packages and a git repository on the loopback, and returns its address.
fn start_mirror(host: &Host) -> String {
    let interop = crate::harness::repository().join("interop");
    let (script, modules, wheels) =
        (interop.join("mirror.py"), interop.join("node_modules"), tool("wheels"));
    let [script, modules, wheels] =
        [&script, &modules, &wheels].map(|it: &std::path::PathBuf| it.display());
    set_up(
        host,
        &format!(
            "/usr/bin/python3 -u {script} {wheels} {modules} $PWD/../remotes >../mirror.address 2>../mirror.log &"
        ),
    );
    wait_for("the mirror", || {
        Some(
            std::fs::read_to_string(host.root.join("mirror.address"))
                .ok()?
                .strip_suffix('\n')?
                .to_owned(),
        )
    })
}

fn trial(prepare: impl Fn(ServerBuilder, &str) -> ServerBuilder, steps: Steps<'_>) {
    let mut outside = Vec::new();
    for level in ["none", "full", "landlock"] {
        let builder =
            repository(Server::builder().args(&["--sandbox", level]).env("PATH", "/usr/bin:/bin"));
        let mirror = format!("http://{}", start_mirror(&builder.host));
        let case = Case { server: prepare(builder, &mirror).unprivileged().start(), level };
        for (index, (step, most_questions)) in steps.iter().enumerate() {
            let (job, asked) = case.attended(step, "session");
            assert!(
                job["exit_code"] == 0 && asked.len() <= *most_questions,
                "{level}: {step}: {job} {asked:?}"
            );
            outside.extend((level == "none").then(|| text(&job, "stdout").to_owned()));
            assert_eq!(text(&job, "stdout"), outside[index], "{level}: {step}");
            assert!(job["message"].is_null() || !asked.is_empty(), "{level}: {step}: {job}");
        }
    }
}

fn files(directory: &Path, files: &[(&str, &str)]) {
    files.iter().for_each(|(name, content)| put(directory.join(name), content));
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and the packages of scripts/test-with-tools"]
fn a_python_project() {
    let prepare = |builder: ServerBuilder, mirror: &str| {
        let hook = "repos: [{repo: local, hooks: [{id: f, name: flake8, entry: flake8, language: system, types: [python]}]}]";
        let test = "def test_it(tmp_path):\n    assert tmp_path.is_dir()\n";
        files(
            &builder.host.workspace,
            &[
                ("test_a.py", test),
                ("test_b.py", test),
                (".pre-commit-config.yaml", hook),
                (".gitignore", "venv\n__*"),
            ],
        );
        put(
            builder.host.home.join(".config/pip/pip.conf"),
            &format!("[global]\nindex-url = {mirror}/simple"),
        );
        builder
    };
    let steps = [
        ("python3 -m venv venv && . venv/bin/activate", 0),
        ("pip install -q --disable-pip-version-check pytest pytest-xdist flake8 pre-commit", 1),
        ("pytest -q -n 2 | grep -o '2 passed'", 0),
        ("flake8 -j 2 test_a.py test_b.py", 0),
        ("pre-commit install", 1),
        ("pre-commit install", 0),
        ("git add . && git commit -qm tests 2>&1", 0),
        ("echo 'import os' >bad.py; git add .; ! git commit -qm bad 2>/dev/null", 0),
    ];
    trial(prepare, &steps);
}

#[test]
#[ignore = "needs root, user namespaces, Landlock, Chromium and the packages of scripts/test-with-tools"]
fn a_node_project() {
    let prepare = |builder: ServerBuilder, mirror: &str| {
        let browse = "import { chromium } from 'playwright-core'; import { createServer } from 'vite';
            const server = await (await createServer({ server: { port: 0, host: '127.0.0.1' }, logLevel: 'silent' })).listen();
            const args = ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--no-proxy-server'];
            const browser = await chromium.launch({ executablePath: '/usr/bin/chromium', args });
            const page = await browser.newPage(); await page.goto(server.resolvedUrls.local[0]);
            console.log(await page.textContent('h1')); await browser.close(); await server.close();";
        let page = "<script type='module'>document.body.innerHTML = `<h1>${6 * 7}</h1>`</script>";
        let package = r#"{"type": "module", "scripts": {"test": "echo tested"}}"#;
        files(
            &builder.host.workspace,
            &[
                ("browse.js", browse),
                ("index.html", page),
                ("package.json", package),
                (".gitignore", "node_modules"),
            ],
        );
        put(builder.host.home.join(".npmrc"), &format!("registry={mirror}/npm/"));
        with_node(builder)
    };
    let steps = [
        ("npm install --no-audit --no-fund husky vite playwright-core >&2", 1),
        ("npx husky init", 1),
        ("npm install --silent --no-audit --no-fund", 0),
        ("git add . && git commit -qm app 2>&1 | grep -x tested", 0),
        ("npx vite build -l silent && ls dist", 0),
        ("node browse.js", 0),
    ];
    trial(prepare, &steps);
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and Python"]
fn branch_commit_push_and_pull() {
    let prepare = |builder: ServerBuilder, mirror: &str| {
        set_up(
            &builder.host,
            "git clone -q --bare . ../remotes/x.git; git worktree add -q ../beside; git config --global alias.sw switch",
        );
        builder.env("MIRROR", mirror).config("[sandbox]\npass_env = ['MIRROR']")
    };
    let steps = [
        ("git remote add origin $MIRROR/git/x.git && git config user.name Other", 0),
        ("git fetch -q origin && git branch -qu origin/main", 1),
        ("git sw -qc topic && echo two >file && git commit -qam second", 0),
        ("git push -qu origin topic", 1),
        ("git switch -q main && git branch -qD topic", 0),
        (
            "git switch -q topic && git pull -q && git rev-parse --abbrev-ref @{u} && git log -1 --format=%an",
            0,
        ),
        (
            "git worktree add -q inner && git worktree remove inner && git gc -q && git worktree list | wc -l",
            0,
        ),
        ("git branch -m renamed && git remote rename origin up && git status -sb", 0),
    ];
    trial(prepare, &steps);
}
