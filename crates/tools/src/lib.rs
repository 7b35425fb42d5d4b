//! The embedded shell's commands: byte-exact, streaming, and either right or refused.

mod awk;
mod context;
mod files;
mod format;
mod options;
mod paths;
mod pattern;
mod search;
mod sed;
mod streams;
mod text;
mod time;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;

/// Runs one command to its end and returns its exit status.
pub type Tool = fn(&mut Call<'_>) -> i32;

/// Runs another command with the given stdout, and returns its exit status.
pub type Spawn<'a> = dyn FnMut(&[Vec<u8>], &mut dyn Write) -> i32 + 'a;

/// Everything that a command may touch.
pub struct Call<'a> {
    pub name: &'a str,
    /// The arguments, without the name.
    pub args: &'a [Vec<u8>],
    pub root: &'a runward_workspace::Root,
    pub cwd: &'a Path,
    pub env: &'a BTreeMap<String, String>,
    pub umask: u32,
    pub stdin: &'a mut dyn Read,
    pub stdout: &'a mut dyn Write,
    pub stderr: &'a mut dyn Write,
    /// Receives a sentence for each refusal.
    pub notes: &'a mut Vec<String>,
    pub spawn: &'a mut Spawn<'a>,
}

macro_rules! commands {
    ($($name:literal => $command:path,)*) => {
        pub const NAMES: &[&str] = &[$($name),*];

        pub fn find(name: &str) -> Option<Tool> {
            match name {
                $($name => Some(|call| context::run(call, $name, $command)),)*
                _ => None,
            }
        }
    };
}

commands! {
    "awk" => awk::awk,
    "cat" => text::copy::cat,
    "comm" => text::sorted::comm,
    "cut" => text::columns::cut,
    "egrep" => search::grep::grep,
    "expand" => text::columns::expand,
    "fgrep" => search::grep::grep,
    "find" => search::find::find,
    "fold" => text::columns::fold,
    "gawk" => awk::awk,
    "grep" => search::grep::grep,
    "head" => text::ends::head,
    "nl" => text::copy::nl,
    "paste" => text::columns::paste,
    "rev" => text::copy::rev,
    "sed" => sed::sed,
    "seq" => text::generate::seq,
    "sort" => text::sort::sort,
    "tac" => text::copy::tac,
    "tail" => text::ends::tail,
    "tee" => text::copy::tee,
    "tr" => text::tr::tr,
    "uniq" => text::sorted::uniq,
    "wc" => text::wc::wc,
    "xargs" => search::xargs::xargs,
    "yes" => text::generate::yes,
}
