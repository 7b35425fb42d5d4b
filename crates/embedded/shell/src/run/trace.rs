//! `set -x`, which shows simple commands and assignments.

use crate::flow::Outcome;
use crate::shell::Shell;
use crate::syntax::Parser;
use crate::syntax::escapes::{needs_quotes, single_quoted};
use crate::variables::{Setting, Value};
use crate::{Bytes, lossy};

impl Shell {
    /// Quoted only if the shell would otherwise read it differently.
    pub fn shown(&self, word: &[u8]) -> Bytes {
        let unicode = self.is_unicode();
        if needs_quotes(word, unicode) { single_quoted(word, unicode) } else { word.into() }
    }

    pub(super) fn trace_words(&mut self, words: &[Bytes]) -> Outcome<()> {
        let show = |shell: &Self, word: &Bytes| {
            if word.is_empty() { b"''".into() } else { shell.shown(word) }
        };
        self.trace(|shell| {
            words.iter().map(|word| show(shell, word)).collect::<Vec<_>>().join(&b' ')
        })
    }

    pub fn trace_setting(&mut self, Setting { name, append, value }: &Setting) -> Outcome<()> {
        self.trace(|shell| {
            let value = match value {
                Value::One(item) => shell.shown(&item.text),
                Value::Array(items) => {
                    let items: Vec<_> = items.iter().map(|item| shell.shown(&item.text)).collect();
                    [b"(", &items.join(&b' ')[..], b")"].concat()
                }
            };
            [name.as_bytes(), if *append { b"+=" } else { b"=" }, &value].concat()
        })
    }

    fn trace(&mut self, line: impl FnOnce(&Self) -> Bytes) -> Outcome<()> {
        if !self.option("xtrace") {
            return Ok(());
        }
        let prompt = self.variables.text("PS4").unwrap_or_default();
        let word = Parser::new(prompt).document().ok().filter(|_| !prompt.contains(&b'\\'));
        let word = word.ok_or_else(|| self.refuse("this `PS4`"))?;
        let statuses = (self.script.status, self.script.substitution_status);
        self.script.options.switch("xtrace", false);
        let prompt = self.text(&word);
        self.script.options.switch("xtrace", true);
        (self.script.status, self.script.substitution_status) = statuses;
        self.print_error(lossy(&[prompt?, line(self)].concat()));
        Ok(())
    }
}
