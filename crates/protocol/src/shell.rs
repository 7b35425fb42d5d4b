//! Which shell reads a `run_shell` line on a Windows machine, and what that changes for a caller.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ActionDef;
use crate::named_enum::named_enum;
use crate::schema::Schema;

named_enum! {
    /// What `run_shell` uses on a Windows machine: Git's bash, PowerShell 7 or Windows PowerShell 5.1.
    WindowsShell {
        Bash = "bash",
        Pwsh = "pwsh",
        Powershell = "powershell",
    }
}

impl WindowsShell {
    pub fn is_powershell(self) -> bool {
        self != Self::Bash
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Bash => "Git's bash",
            Self::Pwsh => "PowerShell 7",
            Self::Powershell => "Windows PowerShell 5.1",
        }
    }
}

impl ActionDef {
    /// The description and schema for a model, on a machine with this `shell`.
    pub fn for_machine(&self, shell: Option<WindowsShell>) -> (String, Schema) {
        let mut schema = self.model_schema();
        let Some(shell) = shell else { return (self.description.into(), schema) };
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            let named_shells = shell.is_powershell().then_some("shell_id");
            for field in ["pty", "resource"].into_iter().chain(named_shells) {
                properties.shift_remove(field);
            }
        }
        let description = match self.name {
            "run_shell" => format!(
                "Run a command line on Windows, in {}: the usual choice. Environment variables persist, cd does not. \
                 If the reply says running, use observe_jobs; do not run it again.",
                shell.title()
            ),
            _ => self.description.into(),
        };
        (description, schema)
    }
}
