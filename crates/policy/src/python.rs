//! The commands that can be seen in a notebook cell.

use crate::judge::Judge;
use crate::places::Places;
use crate::scope::Scope;
use crate::words::Arg;

const LINE_MAGICS: &[&str] = &["!!", "!", "%sx ", "%system ", "%"];
const SHELL_MAGICS: &[&str] = &["bash", "sh", "script", "sx", "system", "!"];
/// Calls whose first argument is a command.
const CALLS: &[&str] = &[
    "system",
    "popen",
    "Popen",
    "getoutput",
    "getstatusoutput",
    "check_call",
    "check_output",
    "create_subprocess_shell",
];
/// The same, but only in a cell that mentions `subprocess`.
const COMMON_CALLS: &[&str] = &["run", "call"];

impl Judge<'_> {
    pub fn python(&mut self, cell: &str, scope: &Scope) {
        self.decide("python", &[Arg::literal("python")], scope);
        let mut scope = scope.child();
        if ["%cd", "chdir(", "cwd="].iter().any(|sign| cell.contains(sign)) {
            scope.places = Places::at(None);
        }
        if let Some(magic) = cell.trim_start().strip_prefix("%%") {
            let (line, body) = magic.split_once('\n').unwrap_or((magic, ""));
            match line.split_whitespace().next() {
                Some(name) if SHELL_MAGICS.contains(&name) => return self.script(body, scope),
                Some("writefile" | "file" | "markdown" | "html") => return,
                _ => {}
            }
        }
        let uses_subprocess = cell.contains("subprocess");
        let (mut rest, mut may_be_magic) = (cell, true);
        while let Some(c) = rest.chars().next() {
            let magic = LINE_MAGICS.iter().find(|magic| may_be_magic && rest.starts_with(**magic));
            if let Some(magic) = magic {
                let end = line_end(rest);
                // Of the other magics, only `%rm` is a command that a default rule names.
                if *magic != "%" || rest.starts_with("%rm ") {
                    self.script(&interpolated(&rest[magic.len()..end]), scope.clone());
                    rest = &rest[end..];
                } else {
                    rest = &rest[1..];
                }
            } else if c == '#' {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
            } else if string(&mut rest).is_some() {
            } else if is_identifier(c) {
                let (name, after) =
                    rest.split_at(rest.find(|c| !is_identifier(c)).unwrap_or(rest.len()));
                rest = after;
                if (CALLS.contains(&name) || uses_subprocess && COMMON_CALLS.contains(&name))
                    && let Some(arguments) = after.trim_start().strip_prefix('(')
                {
                    rest = arguments;
                    self.call_arguments(&mut rest, &scope);
                }
            } else {
                rest = &rest[c.len_utf8()..];
            }
            may_be_magic = matches!(c, '\n' | '=') || may_be_magic && matches!(c, ' ' | '\t');
        }
    }

    fn call_arguments(&mut self, rest: &mut &str, scope: &Scope) {
        for opening in ["args=", "shlex.split("] {
            skip_blanks(rest);
            *rest = rest.strip_prefix(opening).unwrap_or(rest);
        }
        skip_blanks(rest);
        let Some(items) = rest.strip_prefix(['[', '(']) else {
            let line = expression(rest);
            if line == Arg::unknown() {
                return self.command(&[line], scope);
            }
            return self.script(&line.text, scope.clone());
        };
        *rest = items;
        self.command_in_pieces(list_items(rest), scope);
    }
}

/// Reads the items of a list, after its bracket. Adding another list gives one more, unknown item.
fn list_items(rest: &mut &str) -> impl Iterator<Item = Arg> {
    let first = expression(rest);
    let mut has_ended = false;
    let others = std::iter::from_fn(move || {
        while let Some(more) = rest.strip_prefix(',') {
            *rest = more;
            skip_blanks(rest);
            if !rest.starts_with([']', ')']) {
                return Some(expression(rest));
            }
        }
        let is_extended = rest.get(1..).is_some_and(|after| after.trim_start().starts_with('+'));
        (is_extended && !std::mem::replace(&mut has_ended, true)).then(Arg::unknown)
    });
    [first].into_iter().chain(others)
}

fn is_identifier(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn line_end(text: &str) -> usize {
    let mut ends = text.match_indices('\n').map(|(at, _)| at);
    ends.find(|at| !text[..*at].ends_with('\\')).unwrap_or(text.len())
}

fn skip_blanks(rest: &mut &str) {
    *rest = rest.trim_start();
    while rest.starts_with('#') {
        *rest = rest[rest.find('\n').unwrap_or(rest.len())..].trim_start();
    }
}

/// Reads one argument or list item. Its strings are kept, and all else in it is unknown.
fn expression(rest: &mut &str) -> Arg {
    let (mut value, mut depth, mut after_unknown) = (Arg::default(), 0_usize, false);
    loop {
        skip_blanks(rest);
        if let Some(part) = string(rest) {
            if depth == 0 {
                let is_template = rest.trim_start().starts_with('%') || rest.starts_with(".format");
                let text = if is_template {
                    interpolated(&part.text.replace("%s", "{}"))
                } else {
                    part.text
                };
                value.text.push_str(&text);
                value.dynamic |= part.dynamic;
                after_unknown = is_template;
                value.dynamic |= is_template;
            }
            continue;
        }
        let Some(c) = rest.chars().next() else { return value };
        match c {
            ',' | ')' | ']' | '}' if depth == 0 => return value,
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
        if c != '+' && !after_unknown {
            value.text.push_str(&Arg::unknown().text);
            (value.dynamic, after_unknown) = (true, true);
        }
        *rest = &rest[c.len_utf8()..];
    }
}

/// Reads a string literal, if `rest` starts with one.
fn string(rest: &mut &str) -> Option<Arg> {
    let prefix_length = rest.bytes().take(2).take_while(|b| b"rRbBfFuU".contains(b)).count();
    let (prefix, quoted) = rest.split_at(prefix_length);
    let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| quoted.starts_with(quote))?;
    let mut chars = quoted[quote.len()..].chars();
    let mut text = String::new();
    // A short string ends with its line, so that a stray quote hides no more than that.
    while !chars.as_str().starts_with(quote)
        && (quote.len() > 1 || !chars.as_str().starts_with('\n'))
    {
        match chars.next() {
            Some('\\') => match chars.next() {
                Some(c) if prefix.contains(['r', 'R']) => text.extend(['\\', c]),
                Some('n') => text.push('\n'),
                Some('t') => text.push('\t'),
                Some(c @ ('"' | '\'' | '\\')) => text.push(c),
                Some('\n') | None => {}
                Some(c) => text.extend(['\\', c]),
            },
            Some(c) => text.push(c),
            None => break,
        }
    }
    *rest = chars.as_str().strip_prefix(quote).unwrap_or(chars.as_str());
    let dynamic = prefix.contains(['f', 'F']) && text.contains('{');
    Some(Arg { text: if dynamic { interpolated(&text) } else { text }, dynamic })
}

/// Turns each `{expression}` that Python would fill in into an unknown shell variable.
fn interpolated(template: &str) -> String {
    let mut pieces = template.split('{');
    let mut line = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let is_field = |(field, _): &(&str, &str)| !field.contains([';', ',', '$', '`']);
        match piece.split_once('}').filter(is_field).filter(|_| !line.ends_with('$')) {
            Some((_, after)) => line.extend(["${_}", after]),
            None => line.extend(["{", piece]),
        }
    }
    line
}
