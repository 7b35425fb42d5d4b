//! Windows gives a program one string for its arguments and one for its environment.

use std::collections::BTreeMap;
use std::io;
use std::iter::repeat_n;
use std::path::Path;

/// In UTF-16 units, with the NUL at its end.
const MAX_COMMAND_LINE: usize = 32_767;
/// The C runtime splits at the first four. MinGW's programs also expand the others unless they are quoted.
const NEEDS_QUOTES: [char; 7] = [' ', '\t', '\n', '"', '*', '?', '\''];

/// Quotes each argument so that the program's runtime gives it back unchanged.
pub fn join(program: &Path, args: &[String]) -> io::Result<Vec<u16>> {
    let quote = if is_cygwins(program) { quote_for_cygwin } else { quote_for_c };
    // The program's name is read by simpler rules, and cannot hold a quote.
    let mut line = format!("\"{}\"", program.display());
    for arg in args {
        line.push(' ');
        quote(arg, &mut line);
    }
    let line = terminated(&line)?;
    if line.len() > MAX_COMMAND_LINE {
        return Err(io::Error::other(format!(
            "the arguments are more than Windows allows ({MAX_COMMAND_LINE} characters in all); use stdin or run_script"
        )));
    }
    Ok(line)
}

fn quote_for_c(arg: &str, line: &mut String) {
    if !arg.is_empty() && !arg.contains(NEEDS_QUOTES) {
        return line.push_str(arg);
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

/// Unquoted, it expands patterns and reads `@file`. It also has other rules for a word that begins like a Windows path,
/// which the empty pair of quotes prevents.
fn quote_for_cygwin(arg: &str, line: &mut String) {
    *line += &format!(r#"''"{}""#, arg.replace('\\', r"\\").replace('"', r#"\""#));
}

/// Whether Cygwin's runtime reads the program's command line, as it does for Git's bash and its tools.
fn is_cygwins(program: &Path) -> bool {
    let has = |library| program.with_file_name(library).is_file();
    // Git's `bin\bash.exe` only hands its command line on.
    let is_shell = program
        .file_stem()
        .is_some_and(|it| ["bash", "sh"].iter().any(|name| it.eq_ignore_ascii_case(name)));
    has("msys-2.0.dll") || has("cygwin1.dll") || is_shell && has(r"..\usr\bin\msys-2.0.dll")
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
