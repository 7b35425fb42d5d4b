//! Commands that are part of the shell itself.

mod control;
pub mod declare;
mod describe;
pub mod directories;
mod getopts;
pub mod jobs;
mod listing;
pub mod options;
mod print;
mod read;
mod test;
pub mod trap;

use crate::shell::Builtin;

/// The rest of bash's builtins.
const REFUSED: &str =
    "bg bind caller compgen complete compopt enable fc fg help history logout suspend times ulimit";

/// To the others, `--help` is an ordinary word.
pub fn has_help(name: &[u8]) -> bool {
    !matches!(name, b":" | b"true" | b"false" | b"echo" | b"test" | b"[")
}

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        ":" | "true" => |_, _| Ok(0),
        "alias" => describe::alias,
        "unalias" => describe::unalias,
        "hash" => describe::hash,
        "false" => |_, _| Ok(1),
        "test" | "[" => test::test,
        "echo" => print::echo,
        "printf" => print::printf,
        "read" => read::read,
        "mapfile" | "readarray" => read::mapfile,
        "cd" => directories::cd,
        "pwd" => directories::pwd,
        "pushd" | "popd" | "dirs" => directories::stack,
        "declare" | "typeset" | "local" | "export" | "readonly" => declare::declare,
        "unset" => declare::unset,
        "set" => options::set,
        "shopt" => options::shopt,
        "shift" => options::shift,
        "getopts" => getopts::getopts,
        "umask" => options::umask,
        "exit" | "return" => control::leave,
        "break" | "continue" => control::leave_loop,
        "eval" => control::eval,
        "source" | "." => control::source,
        "exec" => control::exec,
        "let" => control::calculate,
        "command" => describe::command,
        "builtin" => control::builtin,
        "type" => describe::describe,
        "trap" => trap::trap,
        "wait" => jobs::wait,
        "kill" => jobs::kill,
        "jobs" => jobs::jobs,
        "disown" => jobs::disown,
        _ if REFUSED.split(' ').any(|refused| refused == name) => {
            |shell, words| Err(shell.refuse(format_args!("`{}`", crate::lossy(&words[0]))))
        }
        _ => return None,
    })
}
