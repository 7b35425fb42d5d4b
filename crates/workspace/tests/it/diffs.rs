//! Diffs as models write them.

use runward_protocol::{ErrorKind, FileChange};

use crate::site::Site;

#[test]
fn sloppy_diffs_apply() {
    let body = " one\n \n-two\n+2\n three\n";
    let diffs = [
        format!("--- a/f\n+++ b/f\n@@ -1,4 +1,4 @@\n{body}"),
        format!("--- a/f\n+++ b/f\n@@ -70,2 +90,9 @@ heading\n{body}"),
        format!("--- f\n+++ f\n@@\n{body}"),
        format!("--- a/f\n+++ b/f\n@@ ... @@\n{body}"),
        format!("--- a/f\n+++ b/f\n{body}"),
        format!("--- b/f\n+++ b/f\n@@\n{body}"),
        format!("--- i/f\n+++ w/f\n@@\n{body}"),
        format!("--- f.orig\t2024-01-01 10:00:00\n+++ f\t2024-01-02 10:00:00\n@@\n{body}"),
        format!("--- old/f\n+++ new/f\n@@\n{body}"),
        format!("diff --git a/f b/f\n@@\n{body}"),
        format!("Here:\n```diff\n--- a/f\n+++ b/f\n@@\n{body}```\nI did this:\n- renamed two\n"),
        format!("\u{feff}--- a/f\n+++ b/f\n@@\n{body}\n\n"),
        format!("--- a/f\n+++ b/f\n@@\n{body}").replace('\n', "\r\n"),
        format!(
            "Subject: x\n\n- why\n---\n f | 2 +-\n\ndiff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1,4 +1,4 @@\n{body}-- \n2.43.0\n"
        ),
        format!("*** Begin Patch\n*** Update File: f\n@@\n{body}*** End Patch"),
        format!(
            "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: f\n{body}*** End of File\n*** End Patch\nEOF\n"
        ),
        "--- a/f\n+++ b/f\n@@\n one\n\n-two\n+2\n three".into(),
        "--- a/f\n+++ b/f\n@@\none  \n\n-two\n+2\nthree\n".into(),
        "--- a/f\n+++ b/f\n@@\n three\n@@\n-two\n+2\n".into(),
    ];
    for diff in diffs {
        let site = Site::new(&[("f", "one\n\ntwo\nthree\n")]);
        let files = site.patch(&diff).unwrap_or_else(|error| panic!("{diff}: {error}"));
        assert_eq!(site.text("f"), "one\n\n2\nthree\n", "{diff}");
        assert_eq!(files[0].diff, format!("--- a/f\n+++ b/f\n@@ -1,4 +1,4 @@\n{body}"));
        assert_eq!(site.names(), ["f"]);
    }
}

#[test]
fn path_names_the_file_when_the_diff_does_not() {
    for diff in [
        "@@ -1 +1 @@\n-a\n+b\n",
        "-a\n+b",
        "```\n-a\n+b\n```",
        "--- original\n+++ modified\n@@\n-a\n+b\n",
    ] {
        let site = Site::new(&[("f", "a\n")]);
        assert!(site.patch(diff).is_err());
        site.patch_file("f", diff).unwrap();
        assert_eq!(site.text("f"), "b\n");
    }
    let site = Site::new(&[("f", "a\n"), ("g", "a\n")]);
    assert!(site.patch_file("g", "--- a/f\n+++ b/f\n@@\n-a\n+b\n").is_err());
    assert!(site.patch("--- f\n+++ g\n@@\n-a\n+b\n").is_err());
}

#[test]
fn a_new_file_has_all_its_lines_whatever_the_header_counts() {
    for start in [
        "--- /dev/null\n+++ b/d/n\n@@ -0,0 +1,1 @@",
        "--- a/d/n\n+++ b/d/n\n@@ -0,0 +1,9 @@",
        "*** Add File: d/n",
    ] {
        let site = Site::new(&[]);
        assert_eq!(
            site.patch(&format!("{start}\n+a\n\n+c\n")).unwrap()[0].change,
            FileChange::Created
        );
        assert_eq!(site.text("d/n"), "a\n\nc\n");
    }
}

#[test]
fn two_places_are_never_guessed_between() {
    let site = Site::new(&[("f", "fn a\nx\nfn b\nx\nfn c\nx\n")]);
    let errors = [
        site.patch_file("f", "@@\n-x\n+y\n"),
        site.patch_file("f", "@@ -3 +3 @@\n-x\n+y\n"),
        site.patch("*** Update File: f\n@@ fn\n-x\n+y\n"),
        site.replace("f", "x", "y"),
    ];
    for error in errors.map(Result::unwrap_err) {
        assert_eq!(error.kind, ErrorKind::EditConflict);
        assert!(error.message.ends_with("line 2, line 4, line 6"), "{error}");
    }
    assert_eq!(
        Site::new(&[("f", "aaa")]).replace("f", "aa", "b").unwrap_err().kind,
        ErrorKind::EditConflict
    );
}

#[test]
fn numbers_headings_and_order_settle_a_place() {
    let cases = [
        ("@@ -4 +4 @@\n-x\n+y\n", "fn a\nx\nfn b\ny\nfn c\nx\n"),
        ("*** Update File: f\n@@ fn b\n-x\n+y\n", "fn a\nx\nfn b\ny\nfn c\nx\n"),
        ("*** Update File: f\n@@ fn b\n+y\n", "fn a\nx\nfn b\ny\nx\nfn c\nx\n"),
        ("*** Update File: f\n-x\n+y\n*** End of File\n", "fn a\nx\nfn b\nx\nfn c\ny\n"),
        ("@@\n-fn c\n+C\n@@\n-x\n+y\n", "fn a\nx\nfn b\nx\nC\ny\n"),
        ("@@ -11 +11 @@\n-fn a\n+A\n@@ -14 +14 @@\n-x\n+y\n", "A\nx\nfn b\ny\nfn c\nx\n"),
        ("@@\n-fn c\n+C\n@@\n-fn a\n+A\n", "A\nx\nfn b\nx\nC\nx\n"),
        ("@@\n-fn a\n+A\n x\n@@\n x\n-fn b\n+B\n", "A\nx\nB\nx\nfn c\nx\n"),
    ];
    for (diff, expected) in cases {
        let site = Site::new(&[("f", "fn a\nx\nfn b\nx\nfn c\nx\n")]);
        site.patch_file("f", diff).unwrap_or_else(|error| panic!("{diff}: {error}"));
        assert_eq!(site.text("f"), expected, "{diff}");
    }
}

#[test]
fn no_match_shows_the_nearest_lines() {
    let filler = "filler\n".repeat(50);
    let site = Site::new(&[("f", &format!("{filler}def total():\n    return 10\n{filler}"))]);
    let errors = [
        site.patch_file("f", "@@\n def total():\n-    return 11\n+    return 12\n"),
        site.patch_file("f", "@@\n-return 10\n+return 12\n"),
        site.replace("f", "return 11", "return 12"),
    ];
    for error in errors.map(Result::unwrap_err) {
        assert_eq!(error.kind, ErrorKind::EditConflict);
        assert!(error.message.contains("52|    return 10"), "{error}");
    }
}

#[test]
fn what_cannot_be_meant_is_refused() {
    use ErrorKind::{EditConflict, InvalidArguments, NotFound};
    let site = Site::new(&[("f", "a\nb\n"), ("g", "g\n")]);
    let cases = [
        ("*** Begin Patch\n*** Add File: f\n+x\n*** End Patch\n", EditConflict),
        ("*** Add File: n\nno plus sign\n", InvalidArguments),
        ("--- /dev/null\n+++ b/n\n@@ -0,0 +1,2 @@\n+x\nno plus sign\n", InvalidArguments),
        ("*** Update File: f\n*** Move to: g\n", EditConflict),
        ("--- /dev/null\n+++ b/n\n@@\n+x\nno plus sign\n", InvalidArguments),
        ("*** Delete File: n\n", NotFound),
        ("*** Begin Patch\n*** End Patch\n", InvalidArguments),
        ("--- a/f\n+++ b/f\n", InvalidArguments),
        ("", InvalidArguments),
        ("just words", InvalidArguments),
        ("--- a/f\n+++ b/f\n@@\n-a\n+a\n", InvalidArguments),
        ("--- a/f\n+++ b/f\n@@\n+where?\n", EditConflict),
        ("--- a/f\n+++ b/f\n@@\n-a\n+x\n@@\n-a\n+y\n", EditConflict),
        ("--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n", EditConflict),
        (
            "diff --git a/f b/f\nindex 1..2 100644\nBinary files a/f and b/f differ\n",
            InvalidArguments,
        ),
        (
            "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+f\n",
            InvalidArguments,
        ),
    ];
    for (diff, kind) in cases {
        assert_eq!(site.patch(diff).unwrap_err().kind, kind, "{diff}");
    }
    assert_eq!((site.names().len(), site.text("f")), (2, "a\nb\n".into()));
}

#[test]
fn one_edit_creates_deletes_and_renames() {
    let envelope = "*** Begin Patch\n*** Add File: new\n+n\n*** Delete File: gone\n*** Update File: old\n*** Move to: d/moved\n@@\n-o\n+m\n*** End Patch\n";
    let git = "diff --git a/new b/new\nnew file mode 100644\n--- /dev/null\n+++ b/new\n@@ -0,0 +1,2 @@\n+n\ndiff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-g\ndiff --git a/old b/d/moved\nrename from old\nrename to d/moved\n--- a/old\n+++ b/d/moved\n@@ -1 +1 @@\n-o\n+m\n";
    let plain = "--- /dev/null\n+++ new\n@@ -0,1 +1,2 @@\n+n\n--- gone\n+++ /dev/null\n@@\n-g\n\n--- a/old\n+++ b/d/moved\n@@\n-o\n+m\n";
    for diff in [envelope, git, plain] {
        let site = Site::new(&[("gone", "g\n"), ("old", "o\n")]);
        let files = site.patch(diff).unwrap();
        let changes: Vec<_> = files.iter().map(|file| (file.path.as_str(), file.change)).collect();
        assert_eq!(
            changes,
            [
                ("new", FileChange::Created),
                ("gone", FileChange::Deleted),
                ("d/moved", FileChange::Renamed)
            ]
        );
        assert_eq!(files[2].renamed_from.as_deref(), Some("old"));
        assert_eq!(site.names(), ["d", "new"]);
        assert_eq!([site.text("new"), site.text("d/moved")], ["n\n", "m\n"]);
    }
}

#[test]
fn many_misnumbered_hunks_in_a_long_file_apply_and_the_diff_is_cut() {
    let file = |word: &str| (0..20_000).map(|n| format!("line {n}\n{word}\n")).collect::<String>();
    let site = Site::new(&[("f", &file("same"))]);
    let diff: String = (0..20_000).map(|n| format!("@@\n line {n}\n-same\n+other\n")).collect();
    let shown = site.patch_file("f", &diff).unwrap().remove(0).diff;
    assert!(site.text("f") == file("other"));
    assert!(shown.len() < 17_000 && shown.ends_with("left out]\n"));
}
