//! tar: what its command line asks for.

use crate::context::Cx;
use crate::format::{chars, escaped};
use crate::glob::{Glob, excludes};
use crate::options::Options;
use crate::paths::lineage;

pub struct Job<'a, 'o> {
    pub cx: Cx<'a>,
    pub options: Options<'o>,
    pub archive: &'o [u8],
    /// Each operand, after the directory that `-C` had named by then.
    pub members: Vec<(Vec<u8>, Vec<u8>)>,
    pub directory: Vec<u8>,
    pub excluded: Vec<Glob>,
}

impl Job<'_, '_> {
    pub fn is_excluded(&self, name: &[u8]) -> bool {
        lineage(name).any(|path| excludes(&self.excluded, path))
    }

    /// A name as listings show it.
    pub fn listed(&self, name: &[u8]) -> String {
        let spell = |letter: &[u8]| if letter == b"\\" { r"\\".into() } else { escaped(letter) };
        chars(name, self.cx.is_utf8()).map(spell).collect()
    }
}
