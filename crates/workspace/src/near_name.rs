//! Names that look alike, and differ in characters that nobody can see or type.

use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use crate::root::{Edge, Last};
use crate::{Workspace, guest_join, guest_text};

const MAX_ENTRIES: usize = 10_000;

/// The name as somebody would type it: with accents composed, and with plain spaces, quotes and dashes.
pub(crate) fn as_typed(name: &str) -> String {
    let plain = |letter| match letter {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '‐'..='—' => '-',
        _ if char::is_whitespace(letter) => ' ',
        _ => letter,
    };
    name.nfc().map(plain).collect()
}

impl Workspace {
    /// A path that exists, and differs from this one only in that way or in case.
    pub(crate) fn near_name(&self, path: &str) -> Option<String> {
        let walk = |path: &Path| self.root.walk(path, Last::Follow, Edge::Refuse).ok();
        let exists = |path: &Path| walk(path).is_some_and(|place| place.metadata().is_ok());
        let fold = |name: &std::ffi::OsStr| as_typed(&name.to_string_lossy()).to_lowercase();
        let path = self.root.expand(path).ok()?;
        let mut found = path.ancestors().find(|it| *it == Path::new("") || exists(it))?.to_owned();
        for name in path.strip_prefix(found.clone()).ok()? {
            let dir = walk(&found.join("."))?.enter_to_list().ok()?;
            let mut entries = dir.entries().ok()?.map_while(Result::ok).take(MAX_ENTRIES);
            found = guest_join(found, entries.find(|it| fold(&it.name) == fold(name))?.name);
        }
        (found != path && exists(&found))
            .then(|| self.secrets.mask(&guest_text(&found)).into_owned())
    }
}
