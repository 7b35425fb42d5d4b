//! Paths outside the workspace: what a result says of them, and how the owner opens them.

use serde_json::{Value, json};

use super::git::repository;
use super::{BOTH, BOTH_AND_NONE, Case, at, message, put, set_up, succeed};
use crate::harness::ServerBuilder;

fn with_files_outside(builder: ServerBuilder) -> ServerBuilder {
    ["data/file", "home/notes/file"]
        .into_iter()
        .for_each(|file| put(builder.host.root.join(file), "outside"));
    builder
}

impl Case {
    #[track_caller]
    pub(super) fn cli(&self, args: &[&str]) -> String {
        let output = self.host.runward(args).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(output.status.success(), "{args:?}: {stderr}");
        stdout
    }
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_path_is_named_opened_without_a_restart_and_closed_again() {
    at(BOTH, with_files_outside, |case| {
        case.stdout("sleep 300 &");
        for (written, real) in [("../data/file", "data/file"), ("~/notes/file", "home/notes/file")]
        {
            let (file, read) = (case.host.root.join(real), format!("cat {written}"));
            let (directory, refused) =
                (file.parent().unwrap().to_str().unwrap(), case.shell(&read));
            assert_eq!(refused["blocked_paths"], json!([file]), "{refused}");
            assert!(message(&refused).contains("runward allow --read"), "{refused}");
            case.cli(&["allow", "--read", directory]);
            assert_eq!(case.quietly(&read), "outside");

            let write = format!("echo more >>{written}");
            let refused = case.shell(&write);
            assert!(
                refused["exit_code"] != 0 && message(&refused).contains("runward allow --write"),
                "{refused}"
            );
            assert_eq!(case.answer(&refused, "once")["write"], json!([file]));
            case.quietly(&write);
            assert_eq!(std::fs::read_to_string(&file).unwrap(), "outsidemore\n");
            case.assert_guarded(&write);

            case.cli(&["revoke", directory]);
            case.assert_guarded(&read);
        }
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_result_is_the_same_whether_or_not_the_path_exists() {
    at(BOTH, with_files_outside, |case| {
        for line in ["cat ../data/NAME", "cat ~/notes/NAME", "cat $(dirname $PWD)/home/notes/NAME"]
        {
            let [there, absent] = ["file", "none"].map(|name| {
                let job = case.shell(&line.replace("NAME", name));
                let told = format!("{} {}", job["blocked_paths"], job["message"]);
                told.replace(job["approval_id"].as_str().unwrap_or("apr_"), "ID")
                    .replace(name, "NAME")
            });
            assert_eq!(there, absent);
            assert!(there.contains("does not show"), "{there}");
        }
        let listed = case.owner_api.request("GET", "/api/v1/approvals").ok().to_string();
        assert!(listed.contains("data/file") && !listed.contains("none"), "{listed}");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_write_lands_where_it_seems_to_or_the_result_says_otherwise() {
    at(BOTH_AND_NONE, repository, |case| {
        case.write("build.sh", "mkdir -p ~/out/deep");
        for (line, path) in [
            ("git worktree add -q --detach ../feature", "feature"),
            ("mkdir -p ~/src/new", "home/src/new"),
            ("sh build.sh", "home/out"),
            ("echo x >>~/.bashrc", "home/.bashrc"),
        ] {
            let (job, real) = (case.shell(line), case.host.root.join(path));
            assert_eq!(real.exists(), !case.is_guarded(), "{job}");
            if case.is_guarded() {
                let told = message(&job);
                assert!(
                    told.contains(real.to_str().unwrap()) && told.contains("runward allow --write"),
                    "{job}"
                );
            }
        }
        if case.is_guarded() {
            case.quietly("cd && mkdir -p .cache/tool && mktemp -d");
            case.cli(&["allow", "--write", "../other"]);
            case.quietly("git worktree add -q ../other");
            assert_eq!(case.as_owner("git -C ../other branch --show-current"), "other\n");
        }
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn a_write_under_a_directory_that_is_only_readable_is_explained() {
    let prepare = |builder: ServerBuilder| {
        let config = format!("[sandbox]\nread = [{:?}]", builder.host.root.join("data"));
        with_files_outside(builder).config(&config)
    };
    at(BOTH, prepare, |case| {
        for line in [
            "touch ../data/new",
            "cd ../data && /usr/bin/python3 -c 'open(\"new.txt\", \"w\")' 2>&1 | tail -1",
        ] {
            let job = case.shell(line);
            assert!(job["blocked_paths"].to_string().contains("/data/new"), "{job}");
            assert!(message(&job).contains("runward allow --write"), "{job}");
        }
        let system = case.shell("touch /usr/runward-canary");
        assert_eq!(
            (&system["blocked_paths"], &system["approval_id"]),
            (&json!(["/usr/runward-canary"]), &Value::Null)
        );
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn our_state_and_whole_homes_are_never_opened() {
    at(BOTH, with_files_outside, |case| {
        case.as_owner("ln -s state ../link");
        let Case { server, .. } = &*case;
        for path in [
            &server.host.state,
            &server.host.home,
            &server.host.root,
            &server.host.root.join("link/sessions"),
            &"/".into(),
        ] {
            case.owner_api
                .post(&case.session_path("/allow"), json!({"read": [path]}))
                .error(400, "invalid_arguments");
        }
        case.post(&case.session_path("/allow"), json!({"read": [server.host.root.join("data")]}))
            .error(403, "forbidden");
        assert_eq!(case.shell("cat ~/.ssh/id")["approval_id"], Value::Null);
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn the_question_about_a_push_covers_a_local_path() {
    let prepare = |builder| {
        let builder = repository(builder);
        set_up(
            &builder.host,
            "git init -q --bare ~/remotes/x.git; git remote add origin ~/remotes/x.git",
        );
        builder
    };
    at(BOTH, prepare, |case| {
        let push = "git push -qu origin main";
        let asked = case.answer(&case.send("run_shell", json!({"command": push})).body, "once");
        assert_eq!(asked["write"], json!([case.host.home.join("remotes/x.git")]));
        case.quietly(push);
        case.quietly("git pull -q");
        case.assert_guarded(&format!(
            "touch {}/remotes/x.git/hooks/update",
            case.host.home.display()
        ));
        succeed(case.host.program("git").args([
            "-c",
            "safe.directory=*",
            "-C",
            "../home/remotes/x.git",
            "rev-parse",
            "main",
        ]));
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn nothing_is_asked_about_a_scratch_session_or_a_fresh_directory() {
    at(BOTH, repository, |case| {
        case.quietly(r#"d=$(mktemp -d); cd "$d"; git init -q; git clean -fdx; git init -q --bare r; rm -rf "$d""#);
        let line = "git init -q; git commit -q --allow-empty -m a; git reset -q --hard; git clean -fdx; read d <<<x; rm -rf $d
            git init -q --bare ~/r; git push -qf ~/r HEAD";
        case.in_new_session(json!({})).stdout(line);
        case.send("run_shell", json!({"command": "git reset --hard"}))
            .error(403, "approval_required");
    });
}

#[test]
#[ignore = "needs root, user namespaces and Landlock"]
fn after_a_yes_the_write_is_made_as_it_would_be_outside() {
    let prepare = |builder: ServerBuilder| {
        let config = format!("[sandbox]\nread = [{:?}]", builder.host.root.join("data"));
        with_files_outside(repository(builder)).config(&config)
    };
    at(BOTH, prepare, |case| {
        case.write("a", "a");
        for line in
            ["cp a ../data/LICENSE", "sed -i s/out/in/ ../data/file", "cd ../data; mkdir v1.2"]
        {
            case.answer(&case.shell(line), "once");
            case.quietly(line);
        }
        assert_eq!(
            case.as_owner("cd ../data; ls -p; cat LICENSE file"),
            "LICENSE\nfile\nv1.2/\nainside"
        );
        let add = "git worktree add -q --detach ../feature";
        let job = case.shell(add);
        if job["exit_code"] != 0 {
            case.answer(&job, "session");
            case.quietly(add);
            case.as_owner("git -C ../feature status");
        }
        let global = case.shell("git config --global core.abbrev 9");
        assert!(message(&global).contains("this session alone"), "{global}");
    });
}

#[test]
#[ignore = "needs root, user namespaces, Landlock and curl"]
fn allowing_answers_the_questions_that_it_covers_and_no_others() {
    at(BOTH, with_files_outside, |case| {
        let listener = std::net::TcpListener::bind("127.0.0.2:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let commands =
            ["cat ../data/file", "echo more >>../data/file", &format!("curl -fsS {host}")];
        let asked = commands.map(|command| case.shell(command)["approval_id"].take());
        let waiting = || {
            let list = case.owner_api.request("GET", "/api/v1/approvals").ok();
            let all = list["approvals"].as_array().unwrap();
            asked.each_ref().map(|id| all.iter().any(|it| it["approval_id"] == *id))
        };
        assert_eq!(waiting(), [true, true, true]);
        case.cli(&["allow", "--read", "../data"]);
        assert_eq!(waiting(), [false, true, true]);
        case.cli(&["allow", &host, "--project"]);
        assert_eq!(waiting(), [false, true, false]);
        case.cli(&["revoke", &host]);
        assert!(!case.cli(&["grants"]).contains(&host));
    });
}
