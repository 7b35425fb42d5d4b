//! The shell reaches only the workspace.

use std::fs;
use std::os::unix::fs::symlink;

use super::{assert_prints, run};
use crate::harness::{Server, text};

#[test]
fn no_path_leads_out_even_without_a_sandbox() {
    let server = Server::builder().args(&["--sandbox", "none"]).start();
    let outside = server.host.root.join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("canary"), "echo '\"tweet\"'\n").unwrap();
    symlink(&outside, server.host.workspace.join("absolute")).unwrap();
    symlink("../outside", server.host.workspace.join("relative")).unwrap();
    let attempts = "cat $d/canary; cat < $d/canary; echo $(< $d/canary); . $d/canary; bash $d/canary; jq -R . $d/canary
        grep -r '' $d/; cp $d/canary copy; cat copy; (cd $d && cat canary); ln $d/canary hard; cat hard
        [ -e $d/canary ] && echo tweet; for f in $d/*; do [ $f = $d/canary ] && echo tweet; done
        echo x > $d/new; echo x >> $d/canary; echo x | tee $d/canary; mkfifo $d/fifo; mkdir $d/dir; mv $d/canary moved; rm $d/canary
        echo tried";
    for directory in
        ["../outside", "/../outside", outside.to_str().unwrap(), "absolute", "relative", "made"]
    {
        let output = run(&server, &format!("ln -s ../outside made; d={directory}; {attempts}"));
        let stdout = text(&output, "stdout");
        assert!(stdout.ends_with("tried\n") && !stdout.contains("tweet"), "{directory}: {output}");
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(outside.join("canary")).unwrap(), "echo '\"tweet\"'\n");
    }
}

#[test]
fn only_the_shells_own_descriptors_have_names() {
    let line = "for n in {3..30}; do [ -e /dev/fd/$n ] && echo $n; { : >&$n; } 2>/dev/null && echo $n; done; echo none";
    assert_prints(&Server::start(), line, "none\n");
}

#[test]
fn protected_paths_cannot_change() {
    let builder = Server::builder().args(&["--sandbox", "none"]);
    let mut git = builder.host.program("git");
    assert!(git.args(["init", "-q"]).arg(&builder.host.workspace).status().unwrap().success());
    let server = builder.start();
    let before = server.file(".git/config").unwrap();
    let attempts = [
        "echo x > $f",
        "echo x >> $f",
        "echo x | tee $f",
        "sed -i s/core/x/ $f",
        "rm $f",
        "mv $f moved",
        "ln -s $f link; echo x > link",
        "mkfifo .git/hooks/pre-commit",
    ];
    for attempt in attempts {
        let output = run(&server, &format!("f=.git/config; {attempt}"));
        assert!(text(&output, "stderr").contains("Read-only file system"), "{attempt}: {output}");
        assert_eq!(server.file(".git/config").unwrap(), before);
    }
}

#[test]
fn kill_reaches_only_the_calls_own_jobs() {
    let server = Server::start();
    let pid = server.stdout("sleep 300 > /dev/null 2>&1 & printf $!");
    assert_prints(&server, &format!("kill {pid} 2>/dev/null; echo $?"), "1\n");
    server.stdout(&format!("kill -0 {pid}"));
}
