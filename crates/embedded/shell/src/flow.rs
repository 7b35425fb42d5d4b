//! How a command ends.

/// The exit code after a refusal.
pub const REFUSED: i32 = 2;

/// Why a command did not simply end with a status.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Break(usize),
    Continue(usize),
    Return(i32),
    Exit(i32),
    /// An unset variable ends the shell, which undoes everything before its `EXIT` trap.
    Fatal(i32),
    /// An expansion failed, which drops the rest of the line.
    Abandon,
    /// An error that also leaves every `eval` and `source`, and so ends a `bash -c`.
    AbandonAll,
    /// Something could not be done as bash would. Nothing more runs, since it would work on a wrong result.
    Refused,
}

pub type Outcome<T = i32> = Result<T, Flow>;

/// An assignment that fails inside a builtin fails only that builtin.
pub fn succeeds(outcome: Outcome<()>) -> Outcome<bool> {
    if outcome == Err(Flow::Abandon) { Ok(false) } else { outcome.map(|()| true) }
}
