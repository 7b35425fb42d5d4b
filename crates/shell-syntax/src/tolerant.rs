//! Parsing that goes on past errors and limits, for a caller that only inspects the commands.

use crate::limits::Limits;
use crate::scanner::ends_word;
use crate::{List, Parser, Word};

/// An unoptimised build uses a few kilobytes of stack for each level.
const MAX_DEPTH: usize = 64;
const SPARE_BACKTRACKING: usize = 1 << 10;

/// Finds as many of a text's commands as it can.
///
/// It also takes a few forms that [`Parser`] does not, such as `let x=(1+2)` and `${x:-<(a)}`.
///
/// ```
/// use runward_shell_syntax::TolerantParser;
///
/// let mut parser = TolerantParser::new(b"ls; fi; pwd");
/// let parsed: Vec<_> = std::iter::from_fn(|| parser.next_commands(1 << 20)).collect();
/// assert_eq!(parsed.iter().map(|parsed| parsed.tree.len()).sum::<usize>(), 2);
/// assert!(parsed.iter().any(|parsed| !parsed.is_complete));
/// ```
pub struct TolerantParser<'a> {
    text: &'a [u8],
    parser: Parser<'a>,
}

/// What a [`TolerantParser`] made of a stretch of text.
pub struct Parsed<T> {
    pub tree: T,
    /// An estimate, from above, of the heap that the tree takes.
    pub bytes: usize,
    /// False if an error, a limit or an ambiguity may have kept a command out of the tree.
    pub is_complete: bool,
}

impl<'a> TolerantParser<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let mut parser = Parser::new(text);
        parser.is_tolerant = true;
        parser.limits = Limits::new(text, MAX_DEPTH, SPARE_BACKTRACKING);
        Self { text, parser }
    }

    /// The next top-level item, and any others that stand between it and its here-documents.
    ///
    /// A tree that reaches `max_bytes` is closed there, and the next call goes on from that point.
    pub fn next_commands(&mut self, max_bytes: usize) -> Option<Parsed<List>> {
        let start = self.parser.at;
        if start == self.text.len() {
            return None;
        }
        let parsed = self.within(max_bytes, |parser| {
            let mut list = Vec::new();
            parser.has_gap |= parser.extend_line(&mut list).is_err();
            list
        });
        if self.parser.at == start && self.parser.take_while(|byte| !ends_word(*byte)).is_empty() {
            self.parser.advance();
        }
        Some(parsed)
    }

    /// All the text as one word, in which quotes are ordinary, as in a here-document.
    pub fn document(mut self, max_bytes: usize) -> Parsed<Word> {
        self.within(max_bytes, |parser| parser.document().unwrap_or_default())
    }

    fn within<T>(&mut self, max_bytes: usize, parse: impl FnOnce(&mut Parser) -> T) -> Parsed<T> {
        let parser = &mut self.parser;
        (parser.limits.tree_bytes, parser.limits.max_tree_bytes) = (0, max_bytes);
        let tree = parse(parser);
        let is_complete = !parser.has_gap && !parser.is_cut;
        (parser.text, parser.has_gap, parser.is_cut) = (self.text, false, false);
        parser.not_arithmetic.clear();
        Parsed { tree, bytes: parser.limits.tree_bytes, is_complete }
    }
}
