//! The embedded shell's commands: byte-exact, streaming, and either right or refused.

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

pub const NAMES: &[&str] = &[];

pub fn find(_name: &str) -> Option<Tool> {
    None
}
