//! Finds the id of a request that is too broken or too large to parse. Some clients put it last.

use rmcp::model::RequestId;

const LONGEST_MEMBER: usize = 1024;

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Outside,
    InString,
    AfterBackslash,
}

#[derive(Default)]
pub struct IdFinder {
    place: Place,
    depth: usize,
    /// The start of the outermost object's current `"name": value`.
    member: Vec<u8>,
    id: Option<RequestId>,
    /// The id of a response is not one that the client waits on.
    is_response: bool,
}

impl IdFinder {
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let was_inside = self.depth > 0;
            match (self.place, byte) {
                (Place::InString, b'\\') => self.place = Place::AfterBackslash,
                (Place::InString, b'"') => self.place = Place::Outside,
                (Place::AfterBackslash, _) | (Place::Outside, b'"') => self.place = Place::InString,
                (Place::Outside, b',' | b'}') if self.depth == 1 => {
                    self.end_member();
                    self.depth -= usize::from(byte == b'}');
                    continue;
                }
                (Place::Outside, b'{' | b'[') => self.depth += 1,
                (Place::Outside, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if was_inside && self.member.len() < LONGEST_MEMBER {
                self.member.push(byte);
            }
        }
    }

    pub fn finish(self) -> Option<RequestId> {
        self.id.filter(|_| !self.is_response)
    }

    fn end_member(&mut self) {
        let value_of = |name: &[u8]| {
            self.member.trim_ascii().strip_prefix(name)?.trim_ascii().strip_prefix(b":")
        };
        if let Some(value) = value_of(br#""id""#) {
            self.id = serde_json::from_slice(value).ok();
        }
        self.is_response |= value_of(br#""result""#).or(value_of(br#""error""#)).is_some();
        self.member.clear();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_whole_id_of_the_request_itself_is_found() {
        for (line, id) in [
            (r#"{ "id" : 7, bad"#, json!(7)),
            (r#"{"params":{"id":1,"a":["}\",\"id\":2,\\"]},"id":"a,b"}"#, json!("a,b")),
            (r#"{"params":{"a":0,"id":1}}"#, json!(null)),
            (r#"{"id":12"#, json!(null)),
            (r#"[{"id":1},{"id":2}]"#, json!(null)),
            (r#"{"id":1,"result":bad}"#, json!(null)),
        ] {
            let mut finder = IdFinder::default();
            line.as_bytes().chunks(3).for_each(|bytes| finder.feed(bytes));
            assert_eq!(json!(finder.finish()), id, "{line}");
        }
    }
}
