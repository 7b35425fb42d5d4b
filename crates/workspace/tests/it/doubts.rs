//! Edits that could be read two ways: applied where one reading is evident, and otherwise refused with the cause.

use runward_protocol::ErrorKind::{self, EditConflict, InvalidArguments};

use crate::site::Site;

#[track_caller]
fn gives(file: &str, diff: &str, expected: &str) {
    let site = Site::new(&[("f", file)]);
    site.patch_file("f", diff).unwrap_or_else(|error| panic!("{diff}: {error}"));
    assert_eq!(site.text("f"), expected, "{diff}");
}

#[track_caller]
fn refused(file: &str, diff: &str, kind: ErrorKind, cause: &str) {
    let site = Site::new(&[("f", file)]);
    let error = site.patch_file("f", diff).unwrap_err();
    assert!(error.kind == kind && error.message.contains(cause), "{diff}: {error}");
    assert_eq!(site.text("f"), file);
}

#[test]
fn unsigned_lines_at_the_end_are_dropped_only_when_they_are_evidently_prose() {
    refused(
        "a\nb\n",
        "--- a/f\n+++ b/f\n@@ -1,2 +1,4 @@\n a\n-b\n+B\nC\nD\n",
        InvalidArguments,
        "no sign",
    );
    refused("a\nb\n", "@@\n a\n-b\n+B\nC\nD\n", EditConflict, "does not match is `C`");
    gives("a\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+B\nDone.\n", "a\nB\n");
    gives("a\nb\n", "@@\n a\n-b\n+B\n\nDone.\n", "a\nB\n");
    gives("a\nb\n", "@@\n a\n-b\n+B\n```\nDone.\n", "a\nB\n");
}

#[test]
fn a_hunk_never_lands_before_its_heading() {
    let file = "def f():\n  return 1\ndef g():\n  return 3\n";
    let diff = |heading: &str| {
        format!(
            "*** Begin Patch\n*** Update File: f\n@@ {heading}\n-  return 1\n+  return 2\n*** End Patch\n"
        )
    };
    refused(file, &diff("def g():"), EditConflict, "before its heading at line 3");
    for heading in ["def f():", "def f", "not in the file", "def f():\n def f():"] {
        gives(file, &diff(heading), &file.replace('1', "2"));
    }
}

#[test]
fn a_cut_off_envelope_is_refused() {
    let diff = "*** Begin Patch\n*** Update File: f\n@@\n-a\n+b";
    refused("a\n", diff, InvalidArguments, "*** End Patch");
}

#[test]
fn trailers_and_gaps_are_understood() {
    for diff in [
        "--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n-- \n2.39.0\n\n",
        "@@ -1,2 +1,2 @@\n a\n-b\n+B\n```\n- renamed b\n",
        "```diff\n@@\n a\n-b\n+B\n```\n- renamed b\n",
        "@@\n a\n-b\n+B\n    ",
    ] {
        gives("a\nb\nc\n", diff, "a\nB\nc\n");
    }
    let file = "a\nb\nc\nd\ne\n";
    gives(file, "@@\n-a\n+A\n...\n d\n-e\n+E\n", "A\nb\nc\nd\nE\n");
    refused(file, "@@\n-a\n...\n-e\n", EditConflict, "`...`");
    refused(file, "@@\n d\n...\n-a\n+A\n", EditConflict, "hunk 1");
}

#[test]
fn a_mismatch_names_its_cause() {
    refused(
        "one\ntwo\nend\n",
        "@@\n one\n-too\n+2\n end\n",
        EditConflict,
        "does not match is `too`",
    );
    refused("a\rb\r", "@@\n a\n-b\n+B\n", EditConflict, "line ends are CR");
}

#[test]
fn an_encoding_is_never_guessed() {
    let site = Site::new(&[]);
    site.put("f", b"caf\xc3\xa9\n\xff x\nold\n");
    site.replace("f", "old", "é").unwrap();
    site.replace("f", "x", "à").unwrap();
    assert_eq!(site.bytes("f"), b"caf\xc3\xa9\n\xff \xc3\xa0\n\xc3\xa9\n");
    for start in [&b"\xff "[..], b"\xc4\xe3\xba\xc3 "] {
        site.put("f", [start, b"old\n"].concat());
        let error = site.replace("f", "old", "é").unwrap_err();
        assert!(error.message.contains("encoding is not evident"), "{error}");
        site.replace("f", "old", "new").unwrap();
        assert_eq!(site.bytes("f"), [start, b"new\n"].concat());
    }
}
