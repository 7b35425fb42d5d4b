//! Names that look alike, and differ in characters that nobody can see or type.

use std::path::Path;

use runward_protocol::{Error, ErrorKind, Result};
use unicode_normalization::UnicodeNormalization;

use crate::failure::bad_path;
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
    /// If `error` says that `path` is missing, its suggestion becomes a file that looks the same.
    pub(crate) fn with_near_name(&self, mut error: Error, path: &str) -> Error {
        let is_missing = error.kind == ErrorKind::NotFound;
        if let Some(near) = is_missing.then(|| self.near_name(path)).flatten() {
            error.suggestion =
                format!("There is {near}, which is spelt \"{}\".", json_escaped(&near));
        }
        error
    }

    /// For a file that is about to be made. One whose name only looks the same is probably the one that was meant.
    pub(crate) fn refuse_twin(&self, path: &str) -> Result<()> {
        let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic());
        match (!is_plain).then(|| self.near_name(path)).flatten() {
            Some(near) if as_typed(&near) == as_typed(path) => {
                let spelling = json_escaped(&near);
                Err(bad_path(
                    path,
                    &format!("would look just like the file that is spelt \"{spelling}\""),
                ))
            }
            _ => Ok(()),
        }
    }

    /// A path that exists, and differs from `path` only in case or in what [`as_typed`] evens out.
    fn near_name(&self, path: &str) -> Option<String> {
        let walk = |path: &Path| self.root.walk(path, Last::Follow, Edge::Refuse).ok();
        let exists = |path: &Path| walk(path).is_some_and(|place| place.metadata().is_ok());
        let fold = |name: &std::ffi::OsStr| as_typed(&name.to_string_lossy()).to_lowercase();
        let path = self.root.expand(path).ok()?;
        let mut found = path.ancestors().find(|it| *it == Path::new("") || exists(it))?.to_owned();
        for name in path.strip_prefix(found.clone()).ok()? {
            let dir = walk(&found.join("."))?.enter_to_list().ok()?;
            let mut entries = dir.entries().ok()?.map_while(std::io::Result::ok).take(MAX_ENTRIES);
            found = guest_join(found, entries.find(|it| fold(&it.name) == fold(name))?.name);
        }
        (found != path && exists(&found))
            .then(|| self.secrets.mask(&guest_text(&found)).into_owned())
    }
}

fn json_escaped(text: &str) -> String {
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(spell).collect()
}
