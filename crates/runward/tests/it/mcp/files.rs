//! The file tools' text, and images.

use serde_json::json;

use super::peer::{Peer, on_both};

#[test]
fn file_results_are_compact_text() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        let written = peer.call("write_file", json!({"path": "d/a b", "content": "one\ntwo\n"}));
        assert_eq!(written.text, "created d/a b size=8\n");
        let edit = json!({"path": "d/a b", "old_text": "two", "new_text": "2"});
        peer.call("edit_file", edit).assert_says(&["[modified] d/a b\n", "\n-two\n+2\n"]);
        let read = peer.call("read_file", json!({"path": "d/a b"}));
        assert_eq!(read.text, "path=d/a b size=6 total_lines=2\n[content]\none\n2\n");
        assert_eq!(peer.call("list_files", json!({})).text, "entries=1\nd/\n");
        assert_eq!(peer.call("list_files", json!({"path": "d"})).text, "entries=1\na b 6\n");
    });
}

#[test]
fn an_image_is_sent_once_as_an_image() {
    on_both(|server, transport| {
        server.write("dot.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0");
        let call = json!({"name": "read_file", "arguments": {"path": "dot.png"}});
        let result = Peer::new(server, transport).result("tools/call", call);
        let data = "iVBORw0KGgoAAAANSUhEUgAA";
        assert_eq!(
            result["content"][1],
            json!({"type": "image", "data": data, "mimeType": "image/png"})
        );
        assert_eq!(result.to_string().matches(data).count(), 1, "{result}");
    });
}
