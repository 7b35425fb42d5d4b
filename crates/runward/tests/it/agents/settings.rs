//! What `setup` does to the user's files. No agent runs here.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::assert_says;
use crate::harness::Host;

/// Each agent, one of its files, and what a user may have there.
const FILES: [(&str, &str, &str); 6] = [
    (
        "claude",
        ".claude/settings.json",
        r#"{"env":{"CLAUDE_CODE_SHELL_PREFIX":"mine"},"model":"mine"}"#,
    ),
    (
        "claude",
        ".claude.json",
        "\u{feff}{\r\n\t\"mcpServers\": {\"mine\": {\"command\": \"x\"}}\r\n}\r\n",
    ),
    ("codex", ".codex/config.toml", "# mine\r\n[features]\r\nshell_tool = true # mine\r\n"),
    ("gemini", ".gemini/settings.json", "// mine\n{\n  \"ui\": {}, /* mine */\n}\n"),
    (
        "opencode",
        ".config/opencode/opencode.jsonc",
        "{\n  // mine\n  \"permission\": {\"bash\": \"ask\"}\n}",
    ),
    (
        "cursor",
        ".cursor/hooks.json",
        r#"{"version": 1, "hooks": {"preToolUse": [{"command": "mine"}]}}"#,
    ),
];

#[test]
fn settings_are_changed_in_place_once_and_come_back_byte_for_byte() {
    for (agent, file, before) in FILES {
        let host = Host::new();
        let real = host.put("dotfiles/kept", before);
        std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
        let link = host.put(file, "");
        std::fs::remove_file(&link).and_then(|()| symlink(&real, &link)).unwrap();
        assert_says(&host.setup(&[agent, "--check"], 1), &["not set up"]);

        assert_says(
            &host.setup(&[agent], 0),
            &[link.to_str().unwrap(), "In force", "Outside the sandbox"],
        );
        let after = host.text(file).unwrap();
        assert!(after != before && after.matches("mine").count() >= 1, "{after}");
        assert!(!before.contains('\r') || !after.replace("\r\n", "").contains('\n'), "{after:?}");
        assert!(
            link.is_symlink() && real.metadata().unwrap().permissions().mode() & 0o777 == 0o640
        );
        assert_says(&host.setup(&[agent], 0), &["Nothing had to change"]);
        assert_says(&host.setup(&[], 0), &["in force"]);
        assert_eq!(host.text(file).unwrap(), after);

        host.setup(&[agent, "--remove"], 0);
        assert_eq!(host.text(file).unwrap(), before);
        host.setup(&[agent, "--check"], 1);
    }
}

#[test]
fn a_new_home_is_left_with_none_of_our_files() {
    let host = Host::new();
    assert_says(&host.setup(&[], 0), &["No agent"]);
    for agent in ["claude", "codex", "gemini", "opencode", "cursor"] {
        host.setup(&[agent], 0);
        host.setup(&[agent, "--remove"], 0);
    }
    let left = host.program("find").arg(&host.home).args(["-type", "f"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&left.stdout), "");
}

#[test]
fn what_the_user_changes_later_outlasts_a_removal() {
    let host = Host::new();
    host.put(".codex/config.toml", "[mcp_servers.runward]\ncommand = \"old\"\n");
    host.setup(&["codex"], 0);
    host.put(
        ".codex/config.toml",
        &format!("model = \"later\" # why\n{}", host.text(".codex/config.toml").unwrap()),
    );
    host.setup(&["codex", "--remove"], 0);
    let left = host.text(".codex/config.toml").unwrap();
    assert_says(&left, &["model = \"later\" # why\n", "command = \"old\""]);
    assert!(!left.contains("features") && !left.contains("args"), "{left}");
}

#[test]
fn a_file_that_cannot_be_read_stops_everything_and_is_named() {
    let host = Host::new();
    host.put(".claude.json", "{\"a\": 1\n\"b\": 2}");
    assert_says(&host.setup(&["claude"], 1), &[".claude.json", "line "]);
    assert!(!host.home.join(".claude").exists());
}

#[test]
fn a_check_finds_what_has_been_undone_or_outranked() {
    let host = Host::new();
    host.setup(&["opencode"], 0);
    std::fs::write(host.workspace.join("opencode.json"), r#"{"shell": "bash"}"#).unwrap();
    std::fs::remove_file(host.home.join(".config/opencode/runward-shell")).unwrap();
    assert_says(
        &host.setup(&["opencode", "--check"], 1),
        &["runward-shell is missing", "outranks"],
    );
    let doctor = host.runward(&["doctor", "--json"]).output().unwrap();
    assert_says(
        &String::from_utf8_lossy(&doctor.stdout),
        &["not in force", "runward setup opencode"],
    );
    std::fs::remove_file(host.workspace.join("opencode.json")).unwrap();
    host.setup(&["opencode"], 0);
    std::fs::remove_file(host.home.join(".config/opencode/runward-setup.json")).unwrap();
    assert_says(&host.setup(&["opencode", "--check"], 1), &["runward-setup.json is missing"]);
    host.put(".gemini/settings.json", r#"{"mcp": {"allowed": ["other"]}}"#);
    assert_says(&host.setup(&["gemini"], 1), &["leaves runward out"]);
}
