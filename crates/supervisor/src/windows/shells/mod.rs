//! Hands Git's bash or PowerShell its work in files, since neither reads a command line by the usual rules.

use std::io;

use super::program::{Prepared, Reporter};
use crate::exit_report::{bash, exports};
use crate::{ExitReport, JobSpec};

const BASH_PRELUDE: &str = include_str!("prelude.bash");
const LAUNCHER: &str = include_str!("launcher.ps1");
/// Without it, PowerShell 5.1 reads a file in the ANSI code page.
const BOM: char = '\u{feff}';
const POWERSHELL_OPTIONS: [&str; 6] =
    ["-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File"];
/// Tells the launcher how the last command went. The semicolon keeps a line that ends in `|` from going on into it.
const LINE_ENDING: &str = "\n\n;\n$global:__runwardLastSucceeded = $?\n";
/// In the prelude's report, it stands for the `PATH` that the job began with.
const SAME_PATH: &str = "__runward_same_path";

pub fn bash_line(prepared: &mut Prepared, command: &str, spec: &JobSpec) -> io::Result<()> {
    let report = bash::quote(&prepared.report_file(Reporter::Bash, b"")?);
    let (prelude, argv) = bash::call_with_trap(spec, command, 0);
    let path = prepared.script("bash", &format!("exec 188>>{report}\n{prelude}{BASH_PRELUDE}"))?;
    // bash expands this variable's value.
    prepared.env.set("BASH_ENV", &path.replace('$', r"\$").replace('`', r"\`"));
    prepared.env.remove("POSIXLY_CORRECT");
    prepared.args = argv[1..].to_vec();
    Ok(())
}

/// Git's bash rewrites variables as it starts, so the report begins with what it started from.
pub fn parse_bash_report(report: &[u8], spec: &JobSpec) -> Option<ExitReport> {
    let (first, rest) = report.split_at(report.iter().position(|byte| *byte == 0)?);
    let before = exports::parse(first).into_iter();
    let before = before.map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned()));
    let mut exit_report = bash::parse_report(&rest[1..], &before.collect(), spec)?;
    if let Some(Some(path)) = exit_report.env.0.get_mut("PATH") {
        let same = spec.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        let same = same.map_or("", |(_, value)| value);
        let entries =
            path.split(';').map(|entry| if entry.ends_with(SAME_PATH) { same } else { entry });
        *path = entries.collect::<Vec<_>>().join(";");
    }
    Some(exit_report)
}

pub fn powershell_script(prepared: &mut Prepared, script: &str) -> io::Result<()> {
    launch_powershell(prepared, script, "")
}

pub fn powershell_line(prepared: &mut Prepared, command: &str) -> io::Result<()> {
    let report = prepared.report_file(Reporter::PowerShell, b"")?;
    launch_powershell(prepared, &[command, LINE_ENDING].concat(), &report)
}

/// The script stays a file of its own, so that its `param(...)` is first.
fn launch_powershell(prepared: &mut Prepared, script: &str, report: &str) -> io::Result<()> {
    // PowerShell reads all of stdin for a script that names `$input`, and otherwise leaves it to the programs.
    let launcher = match names_input(script) {
        true => &LAUNCHER.replace("& $__runwardScript", "$input | & $__runwardScript"),
        false => LAUNCHER,
    };
    let script = prepared.script("ps1", &format!("{BOM}{}", script.trim_start_matches(BOM)))?;
    let launcher = prepared.script("launcher.ps1", launcher)?;
    // As variables, the paths need no quoting.
    prepared.env.set("__RUNWARD_SCRIPT", &script);
    prepared.env.set("__RUNWARD_REPORT", report);
    prepared.args = POWERSHELL_OPTIONS.map(String::from).into_iter().chain([launcher]).collect();
    Ok(())
}

fn names_input(script: &str) -> bool {
    let goes_on = |letter: char| letter.is_alphanumeric() || letter == '_';
    script.to_lowercase().split("$input").skip(1).any(|rest| !rest.starts_with(goes_on))
}
