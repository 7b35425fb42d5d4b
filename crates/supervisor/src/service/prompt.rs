//! Keeps the end of a stream, to tell whether a command's last words were a question.

const KEPT_BYTES: usize = 48;
/// A prompt leaves the cursor on its line.
const OPEN_ENDINGS: [&str; 5] = ["? ", ": ", "> ", "] ", ") "];
/// After these, a program that finds no input ends the line itself.
const CLOSED_ENDINGS: [&str; 9] =
    ["]? ", "(Pdb) ", ">>> ", "[y/N] ", "[Y/n] ", "] Abort.", ": Aborted!", "> \nBye.", "> Bye."];

#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(KEPT_BYTES));
    }

    pub fn is_prompt(&self) -> bool {
        let ends =
            |text: &[u8], endings: &[&str]| endings.iter().any(|it| text.ends_with(it.as_bytes()));
        let without_newlines =
            self.0.iter().rposition(|byte| *byte != b'\n').map_or(0, |last| last + 1);
        ends(&self.0, &OPEN_ENDINGS) || ends(&self.0[..without_newlines], &CLOSED_ENDINGS)
    }
}
