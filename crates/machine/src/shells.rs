//! The programs that read lines and scripts on this machine.

use std::path::PathBuf;

use runward_protocol::{Language, RunScript, WindowsShell, Work};
use runward_supervisor::Program;

/// Chosen once, so that a session that has broken its `PATH` still has a shell to mend it with.
pub struct Shells {
    /// For `run_shell`.
    pub line: Option<PathBuf>,
    /// Which one that is, where callers cannot take it for granted.
    pub announced: Option<WindowsShell>,
    /// Its version, if it is a bash from before 4.
    pub old_bash: Option<String>,
    /// For each language of `run_script`, the interpreters to try in order.
    pub sh: Vec<PathBuf>,
    pub bash: Vec<PathBuf>,
    pub powershell: Vec<PathBuf>,
}

impl Shells {
    pub fn has_named_shells(&self) -> bool {
        self.line.as_ref().and_then(|path| path.file_stem()).is_some_and(|name| name == "bash")
    }

    /// What a caller is told of the shell that would read `work`.
    pub fn announced_for(&self, work: &Work) -> Option<WindowsShell> {
        self.announced.filter(|_| matches!(work, Work::RunShell(_)))
    }

    /// Why nothing here can read `work`, if that is known without starting it.
    pub fn missing_for(&self, work: &Work) -> Option<&'static str> {
        match work {
            Work::RunShell(_) if self.line.is_none() => Some(
                "Neither Git's bash nor PowerShell was found. Use `run_process` or `exec`, or install one and restart runward.",
            ),
            Work::RunScript(script) if self.interpreters(script.language).is_empty() => Some(
                "Git's bash was not found. Use PowerShell or `exec`, or install Git for Windows and restart runward.",
            ),
            _ => None,
        }
    }

    pub fn script_program(&self, script: RunScript, job_id: &str) -> Program {
        let RunScript { language, script: text, args, .. } = script;
        let (options, extension): (&[&str], _) = match language {
            Language::Sh | Language::Bash => (&[], "sh"),
            // -File, unlike -Command, leaves `param(...)` first and binds the arguments to it.
            Language::Powershell => (&["-NoLogo", "-NoProfile", "-NonInteractive", "-File"], "ps1"),
        };
        let interpreters = self.interpreters(language).iter();
        Program::Script {
            interpreters: interpreters.map(|path| path.to_string_lossy().into_owned()).collect(),
            options: options.iter().map(|option| (*option).to_owned()).collect(),
            file_name: format!("{job_id}.{extension}"),
            text,
            args,
            reports: false,
        }
    }

    fn interpreters(&self, language: Language) -> &[PathBuf] {
        match language {
            Language::Sh => &self.sh,
            Language::Bash => &self.bash,
            Language::Powershell => &self.powershell,
        }
    }
}
