//! Takes out of a remote job's stream the record that says how its command ended.

/// Three digits of exit code, and one that says whether processes are left.
const FIELD_BYTES: usize = 4;
/// Text does not end in it, so a prompt is never held back.
const RECORD_SEPARATOR: u8 = 0x1e;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    pub code: i32,
    pub lingers: bool,
}

pub struct Trailer {
    marker: Vec<u8>,
    /// The end of the stream, while it could be the start of the record.
    held: Vec<u8>,
    pub exit: Option<Exit>,
}

impl Trailer {
    pub fn new(token: &str) -> Self {
        let marker = [&[RECORD_SEPARATOR], token.as_bytes()].concat();
        Self { marker, held: Vec::new(), exit: None }
    }

    /// Returns the bytes that are known to be the job's own.
    pub fn strip(&mut self, bytes: &[u8], finished: bool) -> Vec<u8> {
        let mut output = std::mem::take(&mut self.held);
        output.extend(bytes);
        let could_start_record = |at: &usize| {
            output[*at..].iter().zip(&self.marker).all(|(byte, expected)| byte == expected)
        };
        if self.exit.is_some() || !output.contains(&RECORD_SEPARATOR) {
            return output;
        }
        let Some(start) = (0..output.len()).find(could_start_record) else { return output };
        let fields = start + self.marker.len();
        if let Some([digits @ .., lingers]) = output.get(fields..fields + FIELD_BYTES) {
            let code = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
            self.exit = code.map(|code| Exit { code, lingers: *lingers == b'1' });
            output.drain(start..fields + FIELD_BYTES);
        } else if finished && output.len() > start + 1 {
            // The connection broke in the middle of the record.
            output.truncate(start);
        } else if !finished {
            self.held = output.split_off(start);
        }
        output
    }
}
