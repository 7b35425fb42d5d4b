//! Collects findings, keeping their number and size bounded.

use crate::types::{Finding, Verdict};
use crate::words::Arg;

const EXAMPLES_OF_EACH_KIND: usize = 5;
/// Past this many findings, a push to yet another remote no longer counts as a new kind.
const MANY: usize = 64;
const SHOWN_BYTES: usize = 240;

#[derive(Default)]
pub(crate) struct Findings(Vec<Finding>);

impl Findings {
    /// Adds `finding`, filling in its `command` from `words`.
    pub fn add(&mut self, mut finding: Finding, words: &[Arg]) {
        let same_kind = || {
            self.0.iter().filter(|other| {
                other.rule == finding.rule
                    && other.decision == finding.decision
                    && other.writes_git_config == finding.writes_git_config
                    && other.push.is_some() == finding.push.is_some()
                    && (other.push == finding.push || self.0.len() >= MANY)
            })
        };
        if same_kind().count() >= EXAMPLES_OF_EACH_KIND {
            return;
        }
        let command = show(words);
        if same_kind().all(|other| other.command != command) {
            finding.command = command;
            self.0.push(finding);
        }
    }

    pub fn into_verdict(self) -> Verdict {
        let decision = self.0.iter().map(|finding| finding.decision).max().unwrap_or_default();
        Verdict { decision, findings: self.0, ..Verdict::default() }
    }
}

/// One line that is safe to print on the owner's terminal.
pub(crate) fn show(words: &[Arg]) -> String {
    let mut line = String::new();
    for word in words {
        let needs_quotes = word.text.is_empty() || word.text.contains([' ', '\n', ';']);
        let quote = if needs_quotes && words.len() > 1 { "\"" } else { "" };
        let space = if line.is_empty() { "" } else { " " };
        let text = without_credentials(&word.text);
        for c in space.chars().chain(quote.chars()).chain(text.chars()).chain(quote.chars()) {
            if line.len() >= SHOWN_BYTES {
                line.push('…');
                return line;
            }
            let reorders_text = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || reorders_text {
                line.extend(c.escape_default());
            } else {
                line.push(c);
            }
        }
    }
    line
}

/// `text` with `***` for the user and password of each URL.
fn without_credentials(text: &str) -> String {
    let mut parts = text.split("://");
    let mut shown = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let url = part.split(char::is_whitespace).next().unwrap_or_default();
        let authority = url.split('/').next().unwrap_or_default();
        // What follows the colon is no port, so it is a password with a slash in it.
        let is_cut_short = !authority.contains(['@', '['])
            && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        match if is_cut_short { url } else { authority }.rfind('@') {
            Some(at) => shown.extend(["://***", &part[at..]]),
            None => shown.extend(["://", part]),
        }
    }
    shown
}
