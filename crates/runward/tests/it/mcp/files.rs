//! The file tools' text, and images.

use serde_json::json;

use super::peer::{Peer, on_both};
use crate::harness::{PNG, text};

#[test]
fn file_results_are_compact_text() {
    on_both(|server, transport| {
        let mut peer = Peer::new(server, transport);
        let written = peer.call("write_file", json!({"path": "d/a b", "content": "one\ntwo\n"}));
        let id = text(&written.data, "action_id");
        assert_eq!(written.text, format!("created d/a b size=8 action_id={id}\n"));
        let edit = json!({"path": "d/a b", "old_text": "two", "new_text": "2"});
        peer.call("edit_file", edit).assert_says(&["[modified] d/a b\n", "\n-two\n+2\n"]);
        let read = peer.call("read_file", json!({"path": "d/a b"}));
        assert_eq!(read.text, "path=d/a b size=6 total_lines=2\n[content]\none\n2\n");
        assert_eq!(peer.call("list_files", json!({})).text, "entries=1\nd/\n");
        assert_eq!(peer.call("list_files", json!({"path": "d"})).text, "entries=1\na b 6\n");
    });
}

#[test]
fn a_model_is_told_in_one_line_what_changed_and_can_undo_it() {
    on_both(|server, transport| {
        server.write("plan.md", "plan\n");
        let mut peer = Peer::new(server, transport);
        let job = peer.call(
            "run_shell",
            json!({"command": "rm plan.md; touch f{1..9}; mkdir -p node_modules/$$"}),
        );
        let line = "[changed] deleted plan.md; created f1, f2, f3, f4, f5; 4 more; not undoable: node_modules/ (ignored directory)\n";
        assert_eq!(job.text.split_once('\n').unwrap().1, line);
        let id = text(&job.data, "job_id");
        let list = peer.call("list_changes", json!({"id": id, "paths": ["plan.md"], "diff": true}));
        let diff = "--- a/plan.md\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-plan\n";
        assert_eq!(list.text, format!("files=1\n[deleted] plan.md by={id}\n{diff}"));
        peer.call("undo", json!({"all_sessions": true}))
            .assert_says(&["`all_sessions`: unknown field"]);
        peer.call("undo", json!({"id": id})).assert_says(&[
            "undone files=10 action_id=act_",
            "; created plan.md; not restored: node_modules/",
        ]);
        assert_eq!(server.file("plan.md").unwrap(), "plan\n");
    });
}

#[test]
fn an_image_is_sent_once_as_an_image() {
    on_both(|server, transport| {
        server.stdout(&format!("echo {PNG} | base64 -d >dot.png"));
        let call = json!({"name": "read_file", "arguments": {"path": "dot.png"}});
        let result = Peer::new(server, transport).result("tools/call", call);
        assert_eq!(
            result["content"][1],
            json!({"type": "image", "data": PNG, "mimeType": "image/png"})
        );
        assert_eq!(result.to_string().matches(PNG).count(), 1, "{result}");
    });
}

#[test]
#[ignore = "needs ipykernel and matplotlib: run scripts/test-with-tools"]
fn a_plot_is_an_image_and_a_long_value_is_cut() {
    on_both(|server, transport| {
        let code = "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show(); 'é' * 100_000";
        let call = json!({"name": "ipython", "arguments": {"code": code, "wait_secs": 55}});
        let mut result = Peer::new(server, transport).result("tools/call", call);
        assert_eq!(result["content"][1]["mimeType"], "image/png", "{result}");
        assert!(text(&result["content"][1].take(), "data").starts_with("iVBORw0KGgo"));
        assert!(text(&result["content"][0], "text").contains("[result]\n<Figure"));
        let rest = result.to_string();
        assert_eq!(result["structuredContent"]["truncated"], true);
        assert!(rest.len() < 40_000 && !rest.contains("iVBORw0KGgo"));
    });
}
