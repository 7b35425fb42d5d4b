//! Judges by the words that can be seen, when the text cannot be parsed or the program is unknown.

use std::borrow::Cow;
use std::mem::replace;

use crate::judge::Judge;
use crate::places::Places;
use crate::rules::{self, database};
use crate::scan::{Dialect, scan};
use crate::scope::{Scope, stream};
use crate::words::{Arg, has_word, visible_program};

/// How far a program's second mention in one command is read. The first is read to the end.
const WINDOW: usize = 32;

impl Judge<'_> {
    pub fn skim(&mut self, text: &str, scope: &Scope) {
        if self.skimming {
            return;
        }
        let start = text.trim_start().chars().take(300).collect::<String>();
        self.if_strict(&rules::UNPARSED, &[Arg::literal(start)]);
        let mut scope = Scope::new(scope.places.clone(), scope.stdin.clone());
        if scope.stdin.as_ref().is_none_or(|input| !database::input_drops(input)) {
            // Any of the text may be what a database client reads.
            scope.stdin = database::drops(text).then(|| stream("DROP TABLE")).flatten();
        }
        for dialect in [Dialect::Shell, Dialect::Unquoted] {
            let mut scope = scope.clone();
            scan(text, dialect, &mut |words| {
                if has_word(words, &["cd", "pushd", "popd"]) {
                    scope.places = Places::at(None);
                }
                self.skim_words(words, &scope);
            });
        }
    }

    /// Takes each word that a rule could name for the start of a command.
    pub fn skim_words(&mut self, words: &[Arg], scope: &Scope) {
        if !self.skimming {
            // `$SUDO sh -c '…'`: the line is still there to parse.
            let is_shell =
                |word: &Arg| visible_program(word).is_some_and(|p| p == "sh" || p == "bash");
            if let Some(at) = words.iter().position(is_shell) {
                self.run(&words[at..], scope);
            }
        }
        let was_skimming = replace(&mut self.skimming, true);
        let mut seen = Vec::new();
        for (at, word) in words.iter().enumerate() {
            let program = visible_program(word).unwrap_or_else(|| named_after(&word.text));
            // A notebook's `!git` and `%rm`.
            let program = program
                .strip_prefix(['!', '%'])
                .map(|name| name.to_owned().into())
                .unwrap_or(program);
            if !self.has_rule_for(&program) {
                continue;
            }
            let is_first = seen.len() < WINDOW && !seen.contains(&program);
            let end = if is_first { words.len() } else { words.len().min(at + WINDOW) };
            self.decide(&program, &words[at..end], scope);
            seen.extend(is_first.then_some(program));
        }
        self.skimming = was_skimming;
    }
}

/// `$RM` and `${GIT}` most likely hold the programs that they are named after.
fn named_after(variable: &str) -> Cow<'_, str> {
    variable.trim_matches(['$', '{', '}']).to_ascii_lowercase().into()
}
