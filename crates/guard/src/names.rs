//! The guarded files that are known by their names. Case is ignored, as some file systems do.

use std::ffi::OsStr;
use std::path::Path;

/// Agents' and editors' settings, below any directory that may be opened as a project. Each covers all that is in it.
pub const SETTINGS: [&str; 34] = [
    ".aider.conf.yml",
    ".amazonq/mcp.json",
    ".claude/agents",
    ".claude/commands",
    ".claude/hooks",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".codex",
    ".cursor/cli.json",
    ".cursor/environment.json",
    ".cursor/hooks",
    ".cursor/hooks.json",
    ".cursor/mcp.json",
    ".cursor/permissions.json",
    ".cursor/sandbox.json",
    ".cursor/worktrees.json",
    ".devcontainer.json",
    ".devcontainer/devcontainer.json",
    ".gemini",
    ".github/hooks",
    ".idea/startup.xml",
    ".idea/watcherTasks.xml",
    ".kiro/settings",
    ".mcp.json",
    ".opencode",
    ".roo/mcp.json",
    ".vscode/mcp.json",
    ".vscode/settings.json",
    ".vscode/tasks.json",
    ".windsurf/hooks.json",
    ".zed",
    "opencode.json",
    "opencode.jsonc",
];

/// The hooks of githooks(5).
pub const HOOK_NAMES: [&str; 28] = [
    "applypatch-msg",
    "commit-msg",
    "fsmonitor-watchman",
    "p4-changelist",
    "p4-post-changelist",
    "p4-pre-submit",
    "p4-prepare-changelist",
    "post-applypatch",
    "post-checkout",
    "post-commit",
    "post-index-change",
    "post-merge",
    "post-receive",
    "post-rewrite",
    "post-update",
    "pre-applypatch",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "pre-receive",
    "prepare-commit-msg",
    "proc-receive",
    "push-to-checkout",
    "reference-transaction",
    "sendemail-validate",
    "update",
];

/// Whether a relative path is or lies in one of [`SETTINGS`], or is a workspace file.
pub fn is_setting(path: &Path) -> bool {
    let names: Vec<_> = path.iter().collect();
    let starts_here = |rest: &[&OsStr]| {
        SETTINGS.iter().any(|setting| {
            let mut given = rest.iter();
            setting
                .split('/')
                .all(|name| given.next().is_some_and(|it| it.eq_ignore_ascii_case(name)))
        })
    };
    (0..names.len()).any(|start| starts_here(&names[start..]))
        || path.file_name().is_some_and(is_workspace_file)
}

/// VS Code takes settings and tasks from such a file, whatever the rest of its name.
pub fn is_workspace_file(name: &OsStr) -> bool {
    Path::new(name).extension().is_some_and(|it| it.eq_ignore_ascii_case("code-workspace"))
}

/// Whether a setting's path can begin with this name.
pub fn leads_to_settings(name: &OsStr) -> bool {
    let mut firsts = SETTINGS.iter().filter_map(|it| it.split('/').next());
    firsts.any(|first| name.eq_ignore_ascii_case(first)) || is_workspace_file(name)
}

/// Whether a file of this name in a directory of hooks can matter. Hooks often call the files beside them.
pub fn is_hook_name(name: &OsStr) -> bool {
    !name.as_encoded_bytes().ends_with(b".sample")
}

/// Whether a path is a `.git`, or one of the files in it that name programs or lead to those.
fn is_of_git(path: &Path) -> bool {
    let is = |name: &OsStr, any: &[&str]| any.iter().any(|it| name.eq_ignore_ascii_case(it));
    let mut names = path.iter().skip_while(|name| !is(name, &[".git"]));
    let Some(inner) = names.next().map(|_| names.collect::<Vec<_>>()) else { return false };
    let holds_refs =
        |pair: &[&OsStr]| is(pair[0], &["refs"]) && is(pair[1], &["heads", "tags", "remotes"]);
    match &inner[..] {
        [] => true,
        // A ref may have any name, and so may a submodule.
        [first, ..] if is(first, &["refs", "logs"]) => false,
        all if all.windows(2).any(holds_refs) => false,
        [.., last] if is(last, &["config", "config.worktree", "commondir", "hooks"]) => true,
        [above @ .., last] => above.iter().any(|name| is(name, &["hooks"])) && is_hook_name(last),
    }
}

/// Whether the name alone says that a relative path is guarded. A repository's config can add others.
pub fn is_guarded(path: &Path) -> bool {
    is_setting(path) || is_of_git(path)
}

#[cfg(test)]
mod tests {
    #[test]
    fn guarded_names_are_known_at_any_depth_and_in_any_case() {
        let guarded = ".mcp.json a/b/.VSCode/tasks.json .codex/rules/x a/.git a/b.code-workspace .git/config \
                       a/.git/modules/m/hooks/pre-commit .git/hooks .git/worktrees/w/commondir \
                       .git/modules/refs/config";
        let free = ".vscode/launch.json .claude/notes.md mcp.json .cursor/rules/a .git/HEAD config \
                    .git/hooks/pre-commit.sample .git/refs/heads/config hooks/pre-commit \
                    .git/modules/m/refs/heads/config";
        for (paths, expected) in [(guarded, true), (free, false)] {
            for path in paths.split(' ') {
                assert_eq!(super::is_guarded(path.as_ref()), expected, "{path}");
            }
        }
    }
}
