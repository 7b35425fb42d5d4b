//! Cuts secrets out of what is stored, and puts them back in what is restored.

use aho_corasick::{AhoCorasick, MatchKind};
use runward_output::Secrets;

use crate::version::digest;

/// Stretches of a file, each with the label of the secret that follows it. The last has none.
type Pieces = Vec<(Vec<u8>, Option<String>)>;

#[derive(Default)]
pub struct Redactor {
    pub secrets: Secrets,
    /// Each way that a secret can be saved in a file, and a label for it that gives nothing away.
    forms: Vec<(Vec<u8>, String)>,
    finder: Option<AhoCorasick>,
}

impl Redactor {
    pub fn new(secrets: Secrets) -> Self {
        let mut forms = Vec::new();
        for (text, marker) in secrets.forms() {
            let wide = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
            let ends = if text.contains("\r\n") { "crlf" } else { "lf" };
            forms.extend([
                (text.clone().into_bytes(), format!("{marker} {ends} utf-8")),
                (wide(u16::to_le_bytes), format!("{marker} {ends} utf-16le")),
                (wide(u16::to_be_bytes), format!("{marker} {ends} utf-16be")),
            ]);
        }
        let finder = (!forms.is_empty()).then(|| {
            let mut builder = AhoCorasick::builder();
            let built = builder.match_kind(MatchKind::LeftmostLongest);
            built
                .build(forms.iter().map(|(form, _)| form))
                .expect("secrets are far below its limit")
        });
        Self { secrets, forms, finder }
    }

    /// Tells one set of secrets from another, in too few bits to find a secret by. `None` for the empty set.
    pub fn fingerprint(&self) -> Option<u16> {
        let each = self.forms.iter().map(|(form, _)| digest(form) as u16);
        each.reduce(u16::wrapping_add)
    }

    /// `None` if `bytes` hold no secret.
    pub fn cut(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let (mut pieces, mut done) = (Pieces::new(), 0);
        for found in self.finder.as_ref()?.find_iter(bytes) {
            let label = self.forms[found.pattern()].1.clone();
            pieces.push((bytes[done..found.start()].to_vec(), Some(label)));
            done = found.end();
        }
        (done > 0).then(|| {
            pieces.push((bytes[done..].to_vec(), None));
            rmp_serde::to_vec(&pieces).expect("they are plain data")
        })
    }

    /// Undoes [`Self::cut`] with the values that the secrets have now, so the caller must check the result.
    pub fn paste(&self, redacted: &[u8]) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for (piece, label) in rmp_serde::from_slice::<Pieces>(redacted).ok()? {
            bytes.extend(piece);
            if let Some(label) = label {
                bytes.extend(&self.forms.iter().rfind(|(_, known)| *known == label)?.0);
            }
        }
        Some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redactor(value: &str) -> Redactor {
        Redactor::new(vec![("KEY".to_owned(), value.to_owned())].into())
    }

    #[test]
    fn a_secret_is_cut_out_in_each_form_and_comes_back() {
        let redactor = redactor("hunter2\nhunter3");
        let text = "a=hunter2\nhunter3 b=hunter2\r\nhunter3 [secret:KEY]";
        let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &wide] {
            let redacted = redactor.cut(bytes).unwrap();
            assert!(!redacted.contains(&b'h'), "{redacted:?}");
            assert_eq!(redactor.paste(&redacted).unwrap(), bytes);
            assert_eq!(Redactor::default().paste(&redacted), None);
        }
        assert_eq!(redactor.cut(b"hunter2"), None);
    }
}
