//! What the shell cannot do, it says, and it damages nothing.

use serde_json::json;

use super::{assert_says, run};
use crate::harness::{Server, assert_fields};

#[test]
fn a_refusal_is_heard_and_leaves_the_target_as_it_was() {
    let server = Server::start();
    let refused = "sort --no-such-flag kept 2>/dev/null";
    let lines = [
        "REFUSED > kept",
        "REFUSED > new",
        "{ echo more; REFUSED; } >> kept",
        "REFUSED | cat > kept",
        "REFUSED | tee kept new",
        "REFUSED | cat > new && mv new kept",
        "text=$(REFUSED); echo \"$text\" > kept",
        "cat <(REFUSED) > kept",
        "echo a | xargs REFUSED > kept",
        "bash -c 'REFUSED' > kept || rm kept",
        "REFUSED > new & wait; echo done > kept",
    ];
    server.write("kept", "precious\n");
    for line in lines {
        let output = run(&server, &line.replace("REFUSED", refused));
        assert_fields(&output, json!({"exit_code": 2}));
        assert_says(&output, "--no-such-flag");
        assert_eq!(
            (server.file("kept").unwrap().as_str(), server.file("new")),
            ("precious\n", None),
            "{line}"
        );
    }
}

#[test]
fn what_bash_gives_a_meaning_and_we_do_not_is_refused_when_used() {
    let server = Server::start();
    server.write("keep", "precious\n");
    let uses = [
        ("GLOBIGNORE=keep; rm *", "GLOBIGNORE"),
        ("CDPATH=/; cd keep", "CDPATH"),
        ("echo $BASH_COMMAND", "BASH_COMMAND"),
        ("RANDOM=1", "RANDOM"),
        ("POSIXLY_CORRECT=1 true", "POSIXLY_CORRECT"),
        ("shopt -s lastpipe", "lastpipe"),
        ("set -o no-such-option", "no-such-option"),
        ("(sleep 60 & echo $! >pid); kill $(<pid)", "another script"),
        ("compopt", "compopt"),
        ("x=a; echo ${x~~}", "${x…}"),
        ("f() { :; }; type f", "definition"),
        ("mkdir -p here; cd here; (cd ..; mv here there; mkdir here)", "has moved"),
        ("mkdir gone; cd gone; rmdir /gone; cat < ../keep", "was removed"),
        ("mkdir gone; cd gone; rmdir /gone; cd -P ..", "was removed"),
        ("printf 1+1 | bc", "newline"),
        ("tail -f <(echo)", "named pipe"),
        ("g() { local m; v=1; }; f() { local -n v=m; g; }; f", "reference"),
        ("tar cf a.tar keep --exclude=other", "--exclude"),
        ("set -e; text=$(<missing) || true", "$(<file)"),
        ("case b in [[.a.]-z]) ;; esac", "pattern"),
        ("grep -oE '{\"id\"' keep", "unescaped {"),
        ("jq -n 'def f($a; $a): $a; f(1; 2)'", "one name"),
    ];
    for (line, words) in uses {
        let output = run(&server, &format!("{line}; rm keep"));
        assert_fields(&output, json!({"exit_code": 2}));
        assert_says(&output, words);
        assert!(server.file("keep").is_some(), "{line}");
    }
}

#[test]
fn data_that_a_command_would_damage_is_refused() {
    let server = Server::start();
    server.write("latin1.json", b"\"caf\xe9\"");
    let output = run(&server, "jq . latin1.json > new 2>/dev/null");
    assert_says(&output, "not UTF-8");
    assert_eq!((&output["exit_code"], server.file("new")), (&json!(2), None));
}

#[test]
fn an_unknown_command_is_explained_and_empties_nothing() {
    let server = Server::start();
    server.write("kept", "precious\n");
    for program in ["git", "/usr/bin/git"] {
        let output = run(&server, &format!("{program} --version > kept 2>/dev/null; echo $?"));
        assert_fields(&output, json!({"stdout": "127\n", "stderr": ""}));
        assert_says(&output, "no host program");
        assert_eq!(server.file("kept").unwrap(), "precious\n");
    }
}
