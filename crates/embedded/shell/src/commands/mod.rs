//! Commands that on a host would be programs.

mod bc;
mod column;
mod expr;
mod guests;
pub mod programs;
mod system;
pub mod utilities;

use std::io::{self, Read};

use crate::Bytes;
use crate::shell::{Builtin, Shell};
use crate::syntax::Access;

/// Also tells whether the command needs a process of its own.
pub fn find(name: &str) -> Option<(Builtin, bool)> {
    let isolated: Option<Builtin> = match name {
        "bash" | "sh" => Some(programs::bash),
        "env" => Some(programs::env),
        "timeout" => Some(programs::timeout),
        "nohup" => Some(programs::nohup),
        "node" | "js" => Some(guests::node),
        "wasm" => Some(guests::wasm),
        _ => None,
    };
    let inline: Builtin = match name {
        _ if isolated.is_some() => return isolated.zip(Some(true)),
        "bc" => bc::bc,
        "column" => column::column,
        "expr" => expr::expr,
        "which" => programs::which,
        "printenv" => system::printenv,
        "sleep" => system::sleep,
        "mkfifo" => system::mkfifo,
        "nproc" | "uname" | "whoami" | "id" | "hostname" => system::describe,
        // A program of the user's may use up the stack or the memory.
        _ if runward_utilities::find(name).is_some() => {
            return Some((utilities::run, matches!(name, "awk" | "gawk" | "jq")));
        }
        _ => return None,
    };
    Some((inline, false))
}

impl Shell {
    pub fn read_all(&self, name: &[u8]) -> io::Result<Bytes> {
        let mut bytes = Vec::new();
        self.open(name, Access::Read)?.read_to_end(&mut bytes).map(|_| bytes)
    }
}
