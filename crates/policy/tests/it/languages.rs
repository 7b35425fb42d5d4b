//! Jobs that are not a shell line.

use runward_policy::{Context, Policy, Subject, Verdict};

use crate::{argv, attached, each, rules};

const REMOVAL: &str = "recursive-removal";

fn judge(subject: Subject<'_>) -> Verdict {
    Policy::default().judge(subject, &attached())
}

#[test]
fn argv_is_literal() {
    let fired = |words: &[&str]| rules(&judge(Subject::Argv(&argv(words))));
    assert_eq!(fired(&["/bin/rm", "-rf", "d"]), REMOVAL);
    assert_eq!(fired(&["sh", "-c", "true\nrm -rf d"]), REMOVAL);
    assert_eq!(fired(&["git", "-C", "d", "push"]), "git-push");
    assert_eq!(fired(&["echo", "$(rm -rf d)", ";", "git", "push"]), "");
    assert_eq!(fired(&["rm", "-rf", "/tmp/$x"]), "");
    assert_eq!(fired(&[]), "");
}

#[test]
fn a_script_knows_its_arguments() {
    let fired = |text, args: &[&str]| rules(&judge(Subject::Script { text, args: &argv(args) }));
    assert_eq!(fired("rm -rf \"$1\"", &["/tmp/x"]), "");
    assert_eq!(fired("rm -rf \"$1\"", &["src"]), REMOVAL);
    assert_eq!(fired("shift; rm -rf \"$1\"", &["/tmp/x", "src"]), REMOVAL);
    assert_eq!(fired("exec \"$@\"", &["git", "push"]), "git-push");
    assert_eq!(fired("true\r\ngit push\r\n", &[]), "git-push");
}

#[test]
fn stdin_counts_for_the_programs_that_run_it() {
    let fired =
        |line, stdin| rules(&crate::judge(line, &Context { stdin: Some(stdin), ..attached() }));
    assert_eq!(fired("bash", "rm -rf d"), REMOVAL);
    assert_eq!(fired("cat | psql app", "drop table t;"), "drop-database");
    assert_eq!(fired("cat > a.sh; bash b.sh", "rm -rf d"), "");
}

#[test]
fn powershell() {
    let judge = |text: &str| judge(Subject::PowerShell(text));
    each(
        r#"
        Remove-Item -Recurse -Force src
        rm -r src
        Remove-Item –Recurse “src”
        if (Test-Path d) { ri d -rec }
        Get-ChildItem | Remove-Item -Recurse
        Remove-Item -Path dist,src -Recurse:$true
        remove-item $dir `⏎ -Recurse
        Write-Host "a $(del -Recurse C:\Users)"
        iex 'rm -r src'
        cmd /c rd /s /q src
    "#,
        REMOVAL,
        judge,
    );
    each("$out = git push\n& git.exe push\n$a=git push\npwsh -c 'git push'", "git-push", judge);
    each("'DROP TABLE t' | psql", "drop-database", judge);
    each(
        r#"
        Remove-Item -Recurse -Force .\node_modules -ErrorAction SilentlyContinue
        rm -Force a.txt
        Write-Host 'rm -r d; git push' # git push
        <# git push #> Get-Date
    "#,
        "",
        judge,
    );
}

#[test]
fn windows_programs() {
    let in_bash = |line: &str| judge(Subject::Shell(line));
    each(
        r#"
        'C:\Program Files\Git\usr\bin\RM.EXE' -rf src
        cmd //c rd //s //q src
        CMD.EXE /d /C 'RD/S/Q src'
        cmd '/cdel /s/q src'
        cmd /c 'if not exist x r^d /s src'
        cmd /c 'for /d %d in (*) do @rd /s /q %d'
        cmd /c "echo don't # & rd /s src"
        echo 'rd /s src' | cmd
        powershell -NoProfile -Command 'Remove-Item -Recurse src'
        powershell -ExecutionPolicy Bypass 'rm -r src'
        powershell -enc cgBtACAALQByACAAcwByAGMA
        echo 'rm -r src' | pwsh -Command -
        pwsh -c "Start-Process -FilePath cmd -ArgumentList '/c rd /s src'"
        wsl -d Debian rm -rf src
    "#,
        REMOVAL,
        in_bash,
    );
    each("GIT push\ngit.exe push\ncmd /c call git push", "git-push", in_bash);
    each("format.com D:\ndiskpart", "format-disk", in_bash);
    each(
        "cmd //c rd //s //q target\ncmd /c del /q a.txt\ncmd /c dir /s\npwsh -File a.ps1\nformat src",
        "",
        in_bash,
    );
}

#[test]
fn notebook_cells() {
    let judge = |text: &str| judge(Subject::Python(text));
    each(
        r#"
        !rm -rf d
        if a:⏎    out = !rm -rf /tmp/{name}
        %rm -r d
        %%bash⏎true⏎rm -rf d
        os.system("rm -rf d")
        os.system("rm -rf /tmp/" + name)
        os.system(f'rm -rf /tmp/{name}')
        os.system("rm -rf /tmp/%s" % name)
        subprocess.run(⏎  ["rm", "-rf",  # it's gone⏎ str(path)], check=True)
        subprocess.check_call("rm -rf d".split())
        %time os.system('rm -rf d')
    "#,
        REMOVAL,
        judge,
    );
    each(
        r#"
        print("os.system('rm -rf d')")  # os.system('rm -rf d')
        text = """⏎!rm -rf d⏎"""
        a != b; run("rm -rf d")
        subprocess.run(["rm", "-rf", "/tmp/x",]); subprocess.run(command)
        !pip install x && rm -rf build
        %%writefile a.sh⏎!rm -rf d
    "#,
        "",
        judge,
    );
}

#[test]
fn a_tree_that_is_piped_into_a_removal_counts() {
    let powershell = |line: &str| judge(Subject::PowerShell(line));
    let asking =
        "gci -Recurse x | Remove-Item -Force\ndir -r | where Length | % { del $_.FullName }";
    each(asking, "recursive-removal", powershell);
    each(
        "gci -r -Include *.pyc | ri\ngci -r dist | ri\ngci x | ri\ngci -r; ri a\ngci -r | ri -WhatIf",
        "",
        powershell,
    );
}
