//! Commands that are part of the shell itself.

mod control;
pub mod declare;
pub mod directories;
pub mod jobs;
pub mod options;
mod print;
mod read;
pub mod traps;

use crate::run::condition;
use crate::run::dispatch::Builtin;

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        // Aliases are not expanded in a script.
        ":" | "true" | "alias" | "unalias" => |_, _| Ok(0),
        "hash" => control::hash,
        "false" => |_, _| Ok(1),
        "test" | "[" => condition::test,
        "echo" => print::echo,
        "printf" => print::printf,
        "read" => read::read,
        "mapfile" | "readarray" => read::mapfile,
        "cd" => directories::cd,
        "pwd" => directories::pwd,
        "pushd" | "popd" | "dirs" => directories::stack,
        "declare" | "typeset" | "local" | "export" | "readonly" => {
            |shell, words| declare::with_settings(shell, words, Vec::new())
        }
        "unset" => declare::unset,
        "set" => options::set,
        "shopt" => options::shopt,
        "shift" => options::shift,
        "getopts" => options::getopts,
        "umask" => options::umask,
        "exit" | "return" => control::leave,
        "break" | "continue" => control::leave_loop,
        "eval" => control::eval,
        "source" | "." => control::source,
        "exec" => control::exec,
        "let" => control::calculate,
        "command" | "builtin" => control::command,
        "type" => control::describe,
        "trap" => traps::trap,
        "wait" => jobs::wait,
        "kill" => jobs::kill,
        "jobs" => jobs::jobs,
        "disown" => jobs::disown,
        "ulimit" | "compgen" | "caller" | "enable" | "times" | "fg" | "bg" | "history" | "help" => {
            |shell, words| Err(shell.refuse(format_args!("`{}`", crate::lossy(&words[0]))))
        }
        _ => return None,
    })
}
