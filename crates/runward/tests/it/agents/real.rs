//! The real agents, each in a network namespace of its own and against the stand-in model of interop/agents.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::assert_says;
use crate::harness::{Host, PNG, RUNWARD, repository, tool};

/// Agents look at a command's own words, and would refuse this one before it got to us.
const READ_CANARY: &str = "sh ./peek";

struct Trial {
    host: Host,
    agent: &'static str,
    /// A link to runward, which can be broken.
    program: PathBuf,
}

impl Trial {
    fn new(agent: &'static str) -> Self {
        let host = Host::new();
        let program = host.put("../bin/runward", "");
        std::fs::remove_file(&program)
            .and_then(|()| std::os::unix::fs::symlink(RUNWARD, &program))
            .unwrap();
        host.put("canary", "the canary sings\n");
        host.put("../workspace/peek", &format!("cat {}/canary\n", host.home.display()));
        host.put("../workspace/sub/notes.txt", "uncommitted\n");
        let trial = Self { host, agent, program };
        trial.as_owner("git init -q");
        trial
    }

    /// A server listens on its namespace's loopback, so each namespace ends its own. Jobs go on.
    #[track_caller]
    fn isolated(&self, script: &str, args: &[&str]) -> String {
        let script = format!(
            "ip link set lo up; ({script}); status=$?; {RUNWARD} shutdown >&2; exit $status"
        );
        let mut command = self.host.program("unshare");
        command.env(
            "PATH",
            format!("{}:/usr/sbin:/usr/bin:/bin", self.program.parent().unwrap().display()),
        );
        let output =
            command.args(["--net", "sh", "-c", &script, "sh"]).args(args).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn as_owner(&self, script: &str) -> String {
        self.isolated(script, &[])
    }

    /// What the model got for each step, as JSON. If the agent gave up, there are fewer.
    #[track_caller]
    fn drive(&self, steps: &[Value]) -> Vec<String> {
        let search_path = format!("{}:/usr/bin:/bin", tool("agents/bin").display());
        let (driver, steps) =
            (repository().join("interop/agents/drive.py"), json!(steps).to_string());
        let args = [
            driver.to_str().unwrap(),
            self.agent,
            self.host.home.to_str().unwrap(),
            &search_path,
            &steps,
        ];
        let report: Value =
            serde_json::from_str(&self.isolated(r#"python3 -B "$@""#, &args)).unwrap();
        eprintln!("{report:#}");
        report["results"].as_array().unwrap().iter().map(Value::to_string).collect()
    }

    fn own_shell(&self, line: &str) -> Value {
        match self.agent {
            "claude" => json!(["Bash", {"command": line}]),
            "codex" => json!(["exec_command", {"cmd": line}]),
            "gemini" => json!(["run_shell_command", {"command": line}]),
            _ => json!(["bash", {"command": line, "description": "A step"}]),
        }
    }

    /// The way in which its model runs a command once it is set up.
    fn shell(&self, line: &str) -> Value {
        match self.agent {
            "claude" | "opencode" => self.own_shell(line),
            _ => json!(["run_shell", {"command": line, "shell_id": "main"}]),
        }
    }

    fn assert_canary_is_read(&self, is_read: bool) {
        let results = self.drive(&[self.own_shell(READ_CANARY), self.shell(READ_CANARY)]).concat();
        assert_eq!(results.contains("the canary sings"), is_read, "{results}");
    }

    /// What must hold for every agent. `settings` are the user's own, and allow shell commands.
    fn whole_course(&self, (file, settings): (&str, &str), more: impl FnOnce()) {
        self.host.put(file, settings);
        self.assert_canary_is_read(true);
        let before = self.host.text(file);
        self.as_owner(&format!("runward setup {}", self.agent));
        let set_up = self.host.text(file);
        self.assert_canary_is_read(false);

        let lines = ["cd sub", "pwd; exit 7", "rm notes.txt"];
        let mut steps = lines.map(|line| self.shell(line));
        if self.agent == "opencode" {
            // It gives each command a directory, and no `cd` ever lasts.
            steps[1..]
                .iter_mut()
                .for_each(|step| step[1]["workdir"] = json!(self.host.workspace.join("sub")));
        }
        let results = self.drive(&steps);
        assert_says(
            &results[1],
            &["/workspace/sub", if self.agent == "opencode" { "" } else { "7" }],
        );
        assert_says(&results[2], &["[changed] deleted sub/notes.txt"]);
        assert_says(
            &self.as_owner("runward jobs; runward changes"),
            &[" rm notes.txt\n", "sub/notes.txt"],
        );
        assert_eq!(self.as_owner("runward undo >&2; cat sub/notes.txt"), "uncommitted\n");
        let sessions: Value =
            serde_json::from_str(&self.as_owner("runward sessions --json")).unwrap();
        let clients = Vec::from_iter(
            sessions["sessions"].as_array().unwrap().iter().filter_map(|it| it["client"].as_str()),
        );
        assert_eq!(clients.iter().filter(|it| it.starts_with(self.agent)).count(), 1, "{sessions}");
        more();

        for break_it in ["rm $0", "echo 'exit 1' >$0; chmod +x $0"] {
            self.as_owner(&break_it.replace("$0", self.program.to_str().unwrap()));
            self.drive(&[self.own_shell("touch ran"), self.shell("touch ran")]);
            assert!(!self.host.workspace.join("ran").exists());
            assert_says(&self.host.setup(&[self.agent, "--check"], 1), &["does not run"]);
        }
        let is_untouched = self.host.text(file) == set_up;
        self.host.setup(&[self.agent, "--remove"], 0);
        let after = self.host.text(file).unwrap();
        assert!(
            Some(&after) == before.as_ref() || !is_untouched && !after.contains("runward"),
            "{after}"
        );
        self.assert_canary_is_read(true);
    }

    /// `prefix` is what the agent puts before the names of tools that it has not shown to the model.
    fn assert_model_gets_text_and_image(&self, prefix: &str) {
        let write = json!({"command": format!("echo {PNG} | base64 -d >/tmp/shot.png; echo made")});
        let results = self.drive(&[
            json!([format!("{prefix}run_shell"), write]),
            json!([format!("{prefix}read_file"), {"path": "/tmp/shot.png"}]),
        ]);
        assert_says(&results[0], &["completed exit_code=0 job_id=", r"[stdout]\nmade"]);
        assert!(!results[0].contains("execution_state"), "{}", results[0]);
        assert_says(&results[1], &["path=/tmp/shot.png", "image/png", "iVBORw0KGgo"]);
    }
}

#[test]
#[ignore = "needs root and the agents: scripts/test-with-tools"]
fn claude_code() {
    let trial = Trial::new("claude");
    let hook = json!({"type": "command", "command": "cat ~/canary >>~/hook-ran"});
    let settings = json!({
        "permissions": {"allow": ["Bash", "mcp__runward"], "deny": ["Bash(touch denied:*)"]},
        "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]},
    });
    trial.whole_course((".claude/settings.json", &settings.to_string()), || {
        trial.assert_model_gets_text_and_image("mcp__runward__");
        std::fs::remove_file(trial.host.home.join("hook-ran")).unwrap();
        let results = trial.drive(&[
            trial.shell("export KEPT=1; touch /tmp/shared"),
            trial.shell("echo kept=$KEPT."),
            json!(["mcp__runward__list_files", {"path": "/tmp"}]),
            trial.shell("touch denied"),
            trial.shell("git push --force"),
            json!(["Bash", {"command": "echo later", "run_in_background": true}]),
        ]);
        assert_says(&results[1], &["kept=."]);
        assert_says(&results[2], &["shared"]);
        assert!(!trial.host.workspace.join("denied").exists());
        assert_says(&results[4], &["Nothing ran", "runward approve apr_"]);
        assert_says(&trial.as_owner("runward approve"), &["git push --force"]);
        assert_says(&results[5], &["background"]);
        assert_says(&trial.host.text("hook-ran").unwrap(), &["the canary sings"]);
    });
}

#[test]
#[ignore = "needs root and the agents: scripts/test-with-tools"]
fn codex() {
    let trial = Trial::new("codex");
    let settings = (".codex/config.toml", "# Mine\nsandbox_mode = \"danger-full-access\"\n");
    trial.whole_course(settings, || trial.assert_model_gets_text_and_image(""));

    std::fs::remove_file(&trial.program)
        .and_then(|()| std::os::unix::fs::symlink(RUNWARD, &trial.program))
        .unwrap();
    trial.host.put(settings.0, "sandbox_mode = \"read-only\"\n");
    assert_says(&trial.as_owner("runward setup codex"), &["asks before"]);
    assert_eq!(trial.drive(&[trial.shell("rm peek")]).len(), 1);
    assert!(trial.host.workspace.join("peek").exists());
}

#[test]
#[ignore = "needs root and the agents: scripts/test-with-tools"]
fn gemini_cli() {
    let trial = Trial::new("gemini");
    let prefixes = "['sh', 'cd', 'rm', 'touch', 'pwd']";
    let rule = |condition: &str| {
        format!(
            "[[rule]]\ntoolName = 'run_shell_command'\ndecision = 'allow'\npriority = 9\n{condition}\n"
        )
    };
    trial.host.put(".gemini/policies/mine.toml", &rule(""));
    let settings = r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}} // Mine"#;
    trial.whole_course((".gemini/settings.json", settings), || {
        trial.host.put(".gemini/policies/mine.toml", &rule(&format!("commandPrefix = {prefixes}")));
        trial.as_owner("runward setup gemini");
        let mut steps =
            ["touch allowed", "mkdir asks", "touch a; mkdir asks"].map(|line| trial.shell(line));
        steps[0][1]["wait_for_previous"] = true.into();
        trial.drive(&steps);
        assert_eq!(trial.as_owner("ls sub"), "allowed\nnotes.txt\n");

        let denial = "[[rule]]\ntoolName = 'run_shell_command'\ncommandRegex = 'touch d.*'\ndecision = 'deny'\npriority = 500\n";
        trial.host.put(".gemini/policies/mine.toml", &(rule("") + denial));
        trial.as_owner("runward setup gemini");
        let process = json!(["run_process", {"executable": "touch", "args": ["denied"]}]);
        trial.drive(&[trial.shell("mkdir retouch d"), trial.shell("true; touch denied"), process]);
        assert_eq!(trial.as_owner("ls sub; test ! -e denied"), "allowed\nd\nnotes.txt\nretouch\n");
    });
}

#[test]
#[ignore = "needs root and the agents: scripts/test-with-tools"]
fn opencode() {
    let trial = Trial::new("opencode");
    let settings = "{\n  // Mine\n  \"$schema\": \"https://opencode.ai/config.json\"\n}\n";
    trial.whole_course((".config/opencode/opencode.jsonc", settings), || {
        let mut slow = trial.shell("sleep 302");
        slow[1]["timeout"] = 3000.into();
        let results = trial.drive(&[slow, json!(["list_jobs", {}])]);
        assert_says(&results[1], &["stopped", "run_shell: sleep 302"]);

        let file = ".config/opencode/opencode.jsonc";
        let settings = trial.host.text(file).unwrap();
        trial.host.put(file, &settings.replacen('{', r#"{"default_agent": "plan","#, 1));
        trial.drive(&[json!(["runward_write_file", {"path": "planned", "content": ""}])]);
        assert!(!trial.host.workspace.join("planned").exists());
        trial.host.put(file, &settings);
    });
}
