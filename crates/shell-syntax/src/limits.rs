//! Bounds on the parser's stack, time and memory.

use crate::{Parser, Result, SyntaxError};

/// What the allocator adds to a block, and the size of its smallest block.
const BLOCK_HEADER: usize = 16;
const SMALLEST_BLOCK: usize = 32;
/// How many times over a text may be read again after wrong guesses.
const BACKTRACKING_FACTOR: usize = 4;

/// The limits, and how much of each is used. A parser lends them to the parsers of text inside its own.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub depth: usize,
    max_depth: usize,
    /// An estimate, from above, of the heap that the tree takes.
    pub tree_bytes: usize,
    pub max_tree_bytes: usize,
    /// How many more bytes may be read again.
    backtracking: usize,
}

impl Limits {
    /// `spare_backtracking` is allowed on top of what is proportional to `text`.
    pub fn new(text: &[u8], max_depth: usize, spare_backtracking: usize) -> Self {
        let backtracking = text.len() * BACKTRACKING_FACTOR + spare_backtracking;
        Self { depth: 0, max_depth, tree_bytes: 0, max_tree_bytes: usize::MAX, backtracking }
    }
}

/// A position that the parser can return to.
#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    at: usize,
    pending_documents: usize,
}

impl Parser<'_> {
    /// Parses one level down. Every cycle of recursion in the parser passes through here.
    pub(crate) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let Limits { depth, max_depth, .. } = self.limits;
        if depth >= max_depth {
            return Err(SyntaxError::Unsupported(format!("nesting beyond {max_depth} levels")));
        }
        self.limits.depth += 1;
        let parsed = parse(self);
        self.limits.depth = depth;
        parsed
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        Checkpoint { at: self.at, pending_documents: self.pending_documents.len() }
    }

    /// Takes back a wrong guess. Unlimited, `a[$(a[$(…)])]` would double the work at each level.
    pub(crate) fn backtrack(&mut self, to: Checkpoint) -> Result<()> {
        let left = self.limits.backtracking.checked_sub(self.at - to.at);
        self.limits.backtracking =
            left.ok_or_else(|| SyntaxError::Unsupported("this many ambiguous brackets".into()))?;
        self.at = to.at;
        self.pending_documents.truncate(to.pending_documents);
        Ok(())
    }

    /// Adds a node to the tree. Most lists have one node, so a list starts with room for only one.
    pub(crate) fn push<T>(&mut self, nodes: &mut Vec<T>, node: T) {
        if nodes.len() == nodes.capacity() {
            let more = (nodes.len() / 2).max(1);
            nodes.reserve_exact(more);
            self.count(more * size_of::<T>() + if nodes.is_empty() { BLOCK_HEADER } else { 0 });
        }
        nodes.push(node);
    }

    /// Counts an allocation of `bytes` towards the tree's size.
    pub(crate) fn count_block(&mut self, bytes: usize) {
        self.count(bytes + SMALLEST_BLOCK);
    }

    pub(crate) fn count(&mut self, bytes: usize) {
        self.limits.tree_bytes += bytes;
        if self.limits.tree_bytes > self.limits.max_tree_bytes {
            self.cut();
        }
    }

    /// Cuts a tree that is nearly full, since parsing resumes best between two commands.
    pub(crate) fn end_of_command(&mut self) {
        if !self.in_substitution && self.limits.tree_bytes > self.limits.max_tree_bytes / 4 * 3 {
            self.cut();
        }
    }

    /// Ends the text here. Open constructs then count as closed, so the tree so far is kept.
    fn cut(&mut self) {
        self.text = &self.text[..self.at];
        self.is_cut = true;
    }
}
