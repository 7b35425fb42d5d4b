//! Recognises the lines that cannot change a shell's variables, and so need no prelude and no report.
//!
//! It does not parse: whatever it is not sure of is not plain. A separator inside quotes only makes it look at more words.

use runward_protocol::Env;

/// bash's keywords and builtins, but for those that set no variable, such as `echo`, `pwd` and `exit`.
#[rustfmt::skip]
const MAY_SET_VARIABLES: [&str; 64] = [
    ".", "alias", "bg", "bind", "builtin", "caller", "case", "cd", "command", "compgen", "complete", "compopt", "coproc",
    "declare", "dirs", "disown", "do", "done", "elif", "else", "enable", "esac", "eval", "exec", "export", "fc", "fg",
    "fi", "for", "function", "getopts", "hash", "history", "if", "in", "jobs", "let", "local", "logout", "mapfile",
    "popd", "printf", "pushd", "read", "readarray", "readonly", "return", "select", "set", "shift", "shopt", "source",
    "suspend", "test", "then", "time", "times", "trap", "typeset", "unalias", "unset", "until", "wait", "while",
];
/// Each can begin an expansion or a construct that assigns, or hide what a word is.
const NEVER_PLAIN: [char; 7] = ['$', '`', '\\', '(', ')', '{', '}'];
/// With these, bash runs code that is not in the line.
const STARTUP_VARIABLES: [&str; 4] = ["BASH_ENV", "BASH_FUNC_", "SHELLOPTS", "BASHOPTS"];

pub fn is_plain(line: &str, env: &Env) -> bool {
    let is_program = |word: &str| {
        word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_./-".contains(&byte))
            && !MAY_SET_VARIABLES.contains(&word)
    };
    !line.contains(NEVER_PLAIN)
        && !env.keys().any(|name| STARTUP_VARIABLES.iter().any(|start| name.starts_with(start)))
        && line
            .replace("2>&1", " ")
            .split([';', '&', '|', '\n'])
            .filter_map(|command| command.split([' ', '\t']).find(|word| !word.is_empty()))
            // After `>&` comes a descriptor's number, and then perhaps the command's name.
            .all(|first| {
                is_program(first) && !first.starts_with(|it: char| it.is_ascii_digit() || it == '-')
            })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lines_that_cannot_assign_are_plain() {
        for line in ["echo hi", "ls -l *.rs | head -3", "git commit -m 'a=b'", "./run.sh >log 2>&1"]
        {
            assert!(is_plain(line, &Env::new()), "{line}");
        }
        #[rustfmt::skip]
        let assigning = [
            "export A=1", "A=1", "true;\tunset A", "ex'port' A=1", "expor? A=1", ">f export A=1", "2>&1 export A=1",
            ">&- export A=1", "! export A=1", "time export A=1", ". ./env", "echo ${A:=1}", "((A=1))", "true {A}>f",
            "printf -v A 1", "[[ A=1 -eq 1 ]]", "true\nread A", "ex\\\nport A=1", "true &>f export A=1",
        ];
        for line in assigning {
            assert!(!is_plain(line, &Env::new()), "{line}");
        }
        assert!(!is_plain("f", &[("BASH_FUNC_f%%".into(), "() { A=1; }".into())].into()));
    }
}
