//! Tells when a command wanted a terminal or an editor, and had none.

use std::sync::LazyLock;

use regex::Regex;
use runward_supervisor::Stdin;

use super::Evidence;

const WANTED_TERMINAL: &str = "It wanted a terminal or an answer, and had no input. Give the answers as options or on \
    stdin, or use runward's `run_shell` with `pty: true` and answer with `send_input`.";
const WANTED_EDITOR: &str = "It wanted an editor, and the session's editor leaves each text as it is. Give the text as an \
    option, such as `-m`, or name a command that edits it in GIT_EDITOR or GIT_SEQUENCE_EDITOR. To type into a real \
    editor, set that to `vi`, and use runward's `run_shell` with `pty: true`.";

static NO_TERMINAL: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        "not (to |from |attached to |connected to )?an? (tty|terminal|interactive)",
        "no tty",
        "failed tty get",
        "(terminal|tty) is required",
        "(requires|needs|must be) an? (tty|terminal|interactive)",
        "/dev/tty'?: no such device",
        "inappropriate ioctl for device",
        "terminal prompts disabled",
        "eoferror: eof when reading",
        "raw mode is not supported",
        "force closed the prompt",
    ];
    Regex::new(&format!("(?i-u){}", signs.join("|"))).expect("it is valid")
});
const UNEDITED: [&str; 4] = [
    "due to empty commit message",
    "you did not edit the message",
    "no tag message",
    "no changes made to crontab",
];
/// These succeed and do nothing, if the editor changes nothing.
static OPENS_EDITOR: LazyLock<Regex> = LazyLock::new(|| {
    let (start, word) = (r"(^|[;&|(\n]) *([A-Z_]+=[!-~]* )*", r#" [a-zA-Z0-9_~^./=@{}'"-]+"#);
    let program = format!("(git( -[cC]{word}| --[a-z-]+)* (rebase|config|add)|crontab)");
    let option = "(-[qi]?[ie]|--interactive|--edit|--edit-todo)";
    Regex::new(&format!(r"(?-u){start}{program}({word})* {option}( |;|\n|$)")).expect("it is valid")
});
/// With no terminal, bash does not print that prompt.
static READS_ANSWER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\bread( -[a-z]+)* -[a-z]*p ").expect("it is valid"));

pub fn note_on_terminal(
    Evidence { command, errors, is_embedded, .. }: &Evidence,
    stdin: Stdin,
    has_failed: bool,
    ends_in_prompt: bool,
) -> Option<String> {
    let may_open_editor = ["git ", "crontab "].iter().any(|program| command.contains(program))
        && !["EDITOR", ".editor", "--autosquash"].iter().any(|sign| command.contains(sign));
    let prints = ["printf ", "echo -n "].iter().any(|it| command.contains(it));
    let note = if *is_embedded {
        return None;
    } else if stdin == Stdin::Null
        && (ends_in_prompt && (has_failed || !prints)
            || has_failed && READS_ANSWER.is_match(command))
    {
        WANTED_TERMINAL
    } else if has_failed && UNEDITED.iter().any(|sign| errors.contains(sign))
        || may_open_editor && OPENS_EDITOR.is_match(command)
    {
        WANTED_EDITOR
    } else if stdin != Stdin::Terminal && has_failed && NO_TERMINAL.is_match(errors) {
        WANTED_TERMINAL
    } else {
        return None;
    };
    Some(note.into())
}
