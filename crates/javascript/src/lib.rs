//! JavaScript with the common parts of Node's library.

use runward_workspace::Guest;

pub enum Program {
    Source(String),
    File(String),
}

pub fn run(_program: Program, guest: Guest<'_>) -> i32 {
    guest.report.notes.push("This build cannot run JavaScript.".into());
    1
}
