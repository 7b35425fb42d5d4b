//! Windows gives a program one string for its arguments and one for its environment.

use std::collections::BTreeMap;
use std::io;
use std::iter::repeat_n;
use std::path::Path;

/// In UTF-16 units, with the NUL at its end.
const MAX_COMMAND_LINE: usize = 32_767;
/// The C runtime splits at the first four. MinGW's and Git's programs also expand the others unless they are quoted.
const NEEDS_QUOTES: [char; 10] = [' ', '\t', '\n', '"', '\r', '*', '?', '[', '{', '\''];

/// Quotes each argument so that the C runtime's rules give it back unchanged.
pub fn join(program: &Path, args: &[String]) -> io::Result<Vec<u16>> {
    // The program's name is read by simpler rules, and cannot hold a quote.
    let mut line = format!("\"{}\"", program.display());
    for arg in args {
        line.push(' ');
        if !arg.is_empty() && !arg.contains(NEEDS_QUOTES) {
            line += arg;
            continue;
        }
        line.push('"');
        // Backslashes are special only before a quote, where each has to be doubled.
        let mut backslashes = 0;
        for letter in arg.chars() {
            if letter == '"' {
                line.extend(repeat_n('\\', backslashes + 1));
            }
            backslashes = if letter == '\\' { backslashes + 1 } else { 0 };
            line.push(letter);
        }
        line.extend(repeat_n('\\', backslashes).chain(['"']));
    }
    let line = terminated(&line)?;
    if line.len() > MAX_COMMAND_LINE {
        return Err(io::Error::other(format!(
            "the arguments are more than Windows allows ({MAX_COMMAND_LINE} characters in all); use stdin or run_script"
        )));
    }
    Ok(line)
}

/// Variables whose names differ only in case are one variable.
#[derive(Default)]
pub struct Environment(BTreeMap<String, (String, String)>);

impl Environment {
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_uppercase(), (name.to_owned(), value.to_owned()));
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(&name.to_uppercase());
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(&name.to_uppercase()).map(|(_, value)| value.as_str())
    }

    /// Sorted without regard to case, as Windows requires.
    pub fn block(&self) -> io::Result<Vec<u16>> {
        let mut block = Vec::new();
        for (name, value) in self.0.values() {
            block.extend(terminated(&format!("{name}={value}"))?);
        }
        block.extend([0, 0]);
        Ok(block)
    }
}

fn terminated(text: &str) -> io::Result<Vec<u16>> {
    if text.contains('\0') {
        return Err(io::Error::other("an argument or a variable holds a NUL"));
    }
    Ok(super::sys::wide(text))
}
