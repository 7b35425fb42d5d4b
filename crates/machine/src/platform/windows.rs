use std::path::{Path, PathBuf};

use runward_protocol::{Env, WindowsShell};

use crate::shells::Shells;

pub const PATH_SEPARATOR: &str = ";";
#[rustfmt::skip]
pub const PASSED_VARIABLES: &[&str] = &[
    "SystemRoot", "SystemDrive", "windir", "ComSpec", "PATHEXT", "OS", "TEMP", "TMP", "USERPROFILE", "HOMEDRIVE",
    "HOMEPATH", "USERNAME", "USERDOMAIN", "COMPUTERNAME", "APPDATA", "LOCALAPPDATA", "ALLUSERSPROFILE", "PUBLIC",
    "ProgramData", "ProgramFiles", "ProgramFiles(x86)", "ProgramW6432", "CommonProgramFiles",
    "CommonProgramFiles(x86)", "CommonProgramW6432", "PSModulePath", "NUMBER_OF_PROCESSORS",
    "PROCESSOR_ARCHITECTURE", "PROCESSOR_IDENTIFIER", "PROCESSOR_LEVEL", "PROCESSOR_REVISION",
    // A Visual Studio prompt's compiler finds its headers and libraries by these.
    "INCLUDE", "LIB", "LIBPATH", "VCINSTALLDIR", "VSINSTALLDIR",
];
/// Git's credential manager would open a window and wait.
pub const DEFAULT_VARIABLES: &[(&str, &str)] = &[("GCM_INTERACTIVE", "never")];

const USUAL_GIT_PLACES: [(&str, &str); 4] = [
    ("ProgramFiles", "Git"),
    ("ProgramFiles(x86)", "Git"),
    ("LOCALAPPDATA", r"Programs\Git"),
    ("USERPROFILE", r"scoop\apps\git\current"),
];

pub fn same_variable(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other)
}

pub fn lacks(feature: &str) -> bool {
    matches!(feature, "pty" | "ipython" | "resource" | "ssh_agent")
}

pub fn find_shells(base: &Env, _: &runward_sandbox::Host) -> Shells {
    let on_path = |file: &'static str| {
        let directories = base.get("PATH").into_iter().flat_map(std::env::split_paths);
        directories.filter(|dir| dir.is_absolute()).map(move |dir| dir.join(file))
    };
    let under = |(variable, rest): (&str, &str)| Some(Path::new(base.get(variable)?).join(rest));
    let find = |file, usual_place| {
        let usual = under(usual_place).map(|dir| dir.join(file));
        on_path(file).chain(usual).find(|path| path.is_file())
    };
    // A `bash.exe` on PATH is most often WSL's, which runs in another system. Only one in Git's own layout is taken.
    let git_bin = on_path("git.exe")
        .filter(|git| git.is_file())
        .flat_map(|git| git.ancestors().skip(2).take(2).map(Path::to_owned).collect::<Vec<_>>())
        .chain(USUAL_GIT_PLACES.into_iter().filter_map(under))
        .find(|root| [r"cmd\git.exe", r"bin\bash.exe"].iter().all(|file| root.join(file).is_file()))
        .map(|root| root.join("bin"));
    let bash = git_bin.as_ref().map(|bin| bin.join("bash.exe"));
    let pwsh = find("pwsh.exe", ("ProgramFiles", r"PowerShell\7"));
    let powershell = find("powershell.exe", ("SystemRoot", r"System32\WindowsPowerShell\v1.0"));
    let ranked = [
        (&bash, WindowsShell::Bash),
        (&pwsh, WindowsShell::Pwsh),
        (&powershell, WindowsShell::Powershell),
    ];
    let (line, announced) =
        ranked.into_iter().find_map(|(path, name)| Some((path.clone()?, name))).unzip();
    Shells {
        old_bash: None,
        line,
        announced,
        sh: git_bin.iter().map(|bin| bin.join("sh.exe")).chain(bash.clone()).collect(),
        bash: bash.into_iter().collect(),
        powershell: ["pwsh".into()]
            .into_iter()
            .chain(pwsh)
            .chain(["powershell".into()])
            .chain(powershell)
            .collect(),
    }
}

pub fn homes() -> Vec<PathBuf> {
    let home = std::env::home_dir().and_then(|home| runward_os::real_path(home).ok());
    // A profile directly on a drive says nothing about that drive's other directories.
    let parent = home.as_deref().and_then(Path::parent).filter(|dir| dir.parent().is_some());
    parent.into_iter().map(Path::to_owned).collect()
}

pub fn system_dir() -> Option<PathBuf> {
    runward_os::real_path(std::env::var_os("SystemRoot")?).ok()
}

pub fn is_socket(_path: &Path) -> bool {
    false
}

pub fn die() {
    std::process::abort();
}
