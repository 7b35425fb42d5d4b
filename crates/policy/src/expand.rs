//! Expands words as far as can be done ahead of time, judging the commands inside them.

use bashkit::parser::{Command, ParameterOp, Redirect, RedirectKind, Word, WordPart};

use crate::judge::Judge;
use crate::parse::parse;
use crate::scope::{Scope, Stream, stream};
use crate::words::{Arg, cost};

impl Judge<'_> {
    /// Adds the fields that `word` gives a command.
    pub fn fields(&mut self, word: &Word, scope: &Scope, fields: &mut Vec<Arg>) {
        if let [WordPart::Variable(name)] = &word.parts[..]
            && (name == "@" || name == "*" && !word.quoted)
            && let Some(args) = &scope.positional
        {
            if self.spend(cost(args)) {
                fields.extend_from_slice(args);
            }
            return;
        }
        let mut arg = self.word(word, scope);
        // A script with CRLF line ends is judged as it was meant.
        arg.text.truncate(arg.text.trim_end_matches('\r').len());
        let expands = word.parts.iter().any(|part| !matches!(part, WordPart::Literal(_)));
        if expands && !word.quoted {
            let field = |text: &str| Arg { text: text.into(), dynamic: text.contains('$') };
            fields.extend(arg.text.split_ascii_whitespace().map(field));
        } else if word.quoted || !arg.text.is_empty() {
            fields.push(arg);
        }
    }

    pub fn word(&mut self, word: &Word, scope: &Scope) -> Arg {
        let mut arg = Arg::default();
        for (index, part) in word.parts.iter().enumerate() {
            let before = arg.text.len();
            match self.part(part, scope) {
                Ok(value) => arg.text.push_str(&value),
                Err(name) => {
                    let is_last = index + 1 == word.parts.len();
                    arg.text += &if is_last { format!("${name}") } else { format!("${{{name}}}") };
                    arg.dynamic = true;
                }
            }
            if !self.spend(arg.text.len() - before) {
                break;
            }
        }
        arg
    }

    /// The part's value, or a name for it if it is known only at run time.
    fn part<'p>(&mut self, part: &'p WordPart, scope: &Scope) -> Result<String, &'p str> {
        let variable = |name: &'p str| scope.value(name).map(String::from).ok_or(name);
        let mut raw = |texts: &[&str]| texts.iter().for_each(|t| self.substitutions(t, scope));
        match part {
            WordPart::Literal(text) => Ok(text.clone()),
            // Whatever number it is, it names no other directory.
            WordPart::Variable(name) if matches!(&**name, "$" | "RANDOM") => Ok("0".into()),
            WordPart::Variable(name) => variable(name),
            WordPart::ParameterExpansion { name, operator, operand, .. } => {
                raw(&[name, operand]);
                match operator {
                    ParameterOp::UseDefault | ParameterOp::AssignDefault | ParameterOp::Error => {
                        variable(name).ok().filter(|value| !value.is_empty()).ok_or(name)
                    }
                    ParameterOp::ReplaceFirst { pattern, replacement }
                    | ParameterOp::ReplaceAll { pattern, replacement } => {
                        raw(&[pattern, replacement]);
                        Err("_")
                    }
                    _ => Err("_"),
                }
            }
            WordPart::CommandSubstitution(commands) => {
                self.subshell(commands, scope);
                predict(commands, scope).ok_or("output")
            }
            WordPart::ProcessSubstitution { commands, .. } => {
                self.subshell(commands, scope);
                Err("pipe")
            }
            WordPart::CompoundAssignment { name, elements, .. } => {
                elements.iter().for_each(|word| _ = self.word(word, scope));
                Ok(format!("{name}[]="))
            }
            WordPart::ArithmeticExpansion(text) => {
                self.substitutions(text, scope);
                Err("number")
            }
            WordPart::Substring { name, offset, length } => {
                raw(&[name, offset, length.as_deref().unwrap_or_default()]);
                Err("_")
            }
            WordPart::ArrayAccess { name, index: text }
            | WordPart::IndirectExpansion { name, operand: text, .. }
            | WordPart::IndirectSuffix { name, suffix: text } => {
                raw(&[name, text]);
                Err("_")
            }
            WordPart::Length(text)
            | WordPart::ArrayLength(text)
            | WordPart::BadSubstitution(text)
            | WordPart::ArrayIndices { name: text, .. }
            | WordPart::PrefixMatch { prefix: text, .. }
            | WordPart::Transformation { name: text, .. } => {
                raw(&[text]);
                Err("_")
            }
        }
    }

    /// Judges the substitutions in text that the parser leaves unparsed, as in `${y:-$(cmd)}`.
    pub fn substitutions(&mut self, text: &str, scope: &Scope) {
        if !text.contains('`') && !["$(", "<(", ">("].iter().any(|start| text.contains(start)) {
            return;
        }
        // A here-document expands the same way, and quotes hide nothing in it.
        let body = text.replace("<(", "$(").replace(">(", "$(");
        let document = format!(": <<END_OF_EXPANSION\n {body}\nEND_OF_EXPANSION\n");
        self.nested(document.len(), |judge| match parse(&document).as_deref() {
            Some([Command::Simple(command)]) => _ = judge.redirects(&command.redirects, scope),
            // The parser may have cut this text short, so skimming it alone is not enough.
            _ => judge.gave_up = true,
        });
    }

    /// Judges the redirections' words, and returns the command's stdin.
    pub fn redirects(&mut self, redirects: &[Redirect], scope: &Scope) -> Stream {
        let mut stdin = scope.stdin.clone();
        for redirect in redirects {
            let text = match (redirect.kind, &redirect.target.parts[..]) {
                (RedirectKind::Input, [WordPart::ProcessSubstitution { commands, .. }]) => {
                    self.subshell(commands, scope)
                }
                (
                    RedirectKind::HereDoc | RedirectKind::HereDocStrip | RedirectKind::HereString,
                    _,
                ) => stream(self.word(&redirect.target, scope).text),
                (kind, _) => {
                    self.word(&redirect.target, scope);
                    if kind != RedirectKind::Input {
                        continue;
                    }
                    None
                }
            };
            if redirect.fd.unwrap_or(0) == 0 {
                stdin = text;
            }
        }
        stdin
    }
}

/// The output of `$(pwd)`, `$(which rm)`, and `$(cat <<'EOF' …)`.
fn predict(commands: &[Command], scope: &Scope) -> Option<String> {
    let [Command::Simple(command)] = commands else { return None };
    let args = command.args.iter().map(literal).collect::<Option<Vec<_>>>()?;
    match (literal(&command.name)?, &args[..], &command.redirects[..]) {
        ("pwd", [], _) => scope.value("PWD").map(String::from),
        ("which", [program], _) | ("command", ["-v", program], _) => {
            Some(format!("/bin/{program}"))
        }
        ("echo", words, [])
            if words.iter().all(|word| !word.starts_with('-') || word.len() > 2) =>
        {
            Some(words.join(" "))
        }
        ("cat", [], [document]) if document.heredoc_delim.is_some() => {
            Some(literal(&document.target)?.trim_end_matches('\n').into())
        }
        _ => None,
    }
}

fn literal(word: &Word) -> Option<&str> {
    let [WordPart::Literal(text)] = &word.parts[..] else { return None };
    Some(text)
}
