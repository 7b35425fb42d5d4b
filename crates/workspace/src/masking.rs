//! Keeps secrets out of what is shown, and their markers out of what is written.

use std::ops::Range;

use memchr::memmem;
use runward_output::Secrets;
use runward_protocol::{Error, ErrorKind, Result};

/// A shorter line of a secret, such as `}`, would mask ordinary text.
const MIN_SECRET_LINE_BYTES: usize = 8;

/// How far a secret can reach beyond a cut.
pub(crate) fn longest_secret(secrets: &Secrets) -> usize {
    secrets.forms().iter().map(|(form, _)| form.len()).max().unwrap_or(0)
}

/// Where secrets lie in `bytes`, in order and with overlaps joined, and their markers.
pub(crate) fn secret_spans(secrets: &Secrets, bytes: &[u8]) -> Vec<(Range<usize>, String)> {
    let mut spans = Vec::new();
    for (form, marker) in secrets.forms() {
        let starts = memmem::find_iter(bytes, form);
        spans.extend(starts.map(|start| (start..start + form.len(), marker.clone())));
    }
    spans.sort_by_key(|(span, _)| (span.start, usize::MAX - span.end));
    spans.dedup_by(|(next, _), (kept, _)| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}

/// For text that is shown a line at a time, where a secret of several lines never appears whole.
pub(crate) fn line_by_line(secrets: &Secrets) -> Secrets {
    let mut named = secrets.variables().to_vec();
    for (name, value) in secrets.variables() {
        let lines = value.lines().filter(|line| line.trim().len() >= MIN_SECRET_LINE_BYTES);
        named.extend(lines.map(|line| (name.clone(), line.to_owned())));
    }
    named.into()
}

/// `text` with real values in place of markers, if it holds any.
pub(crate) fn unmask(secrets: &Secrets, text: &str) -> Option<String> {
    let mut unmasked = None;
    for (name, value) in secrets.variables() {
        let (marker, current) = (Secrets::marker(name), unmasked.as_deref().unwrap_or(text));
        // The bound keeps a flood of markers from growing into a far larger text.
        if current.contains(&marker) {
            unmasked = Some(current.replacen(&marker, value.trim(), 64));
        }
    }
    unmasked
}

/// Counts each secret's markers in all that is written to it.
pub(crate) struct MarkerCounts(Vec<MarkerCount>);

struct MarkerCount {
    name: String,
    count: usize,
    /// The newest bytes, one too few to hold a whole marker.
    tail: Vec<u8>,
}

impl MarkerCounts {
    pub fn new(secrets: &Secrets) -> Self {
        let names = secrets.variables().iter().map(|(name, _)| name.clone());
        Self(names.map(|name| MarkerCount { name, count: 0, tail: Vec::new() }).collect())
    }

    /// The secrets that have any.
    pub fn each(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0.iter().filter(|it| it.count > 0).map(|it| (it.name.as_str(), it.count))
    }
}

impl std::io::Write for MarkerCounts {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        for MarkerCount { name, count, tail } in &mut self.0 {
            tail.extend_from_slice(bytes);
            *count += count_markers(name, tail);
            tail.drain(..tail.len().saturating_sub(Secrets::marker(name).len() - 1));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub(crate) fn count_markers(name: &str, bytes: &[u8]) -> usize {
    memmem::find_iter(bytes, &Secrets::marker(name)).count()
}

/// Refuses `count` markers of the secret `name` in a file that held `old`, unless the marker is just text there.
pub(crate) fn check_markers(
    secrets: &Secrets,
    name: &str,
    count: usize,
    old: &[u8],
    path: &str,
) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    let before = count_markers(name, old);
    if count <= before || (before > 0 && !secrets.appear_in(old)) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::InvalidArguments,
        format!(
            "{path}: the new text holds {}, which stands for a masked secret and is not its value",
            Secrets::marker(name)
        ),
        "Use `edit_file` on the other lines only, or write the value from its variable with a command.",
    ))
}
