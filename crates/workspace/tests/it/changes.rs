//! All files change or none, whatever else happens.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use runward_protocol::ErrorKind;

use crate::site::Site;

const THREE_FILES: &str = "*** Update File: f\n-1\n+one\n*** Add File: d/e/new\n+n\n*** Add File: last\n+l\n*** Delete File: g\n";

#[test]
fn nothing_changes_when_the_second_file_cannot() {
    let site = Site::new(&[("f", "1\n"), ("g", "2\n")]);
    let error =
        site.patch("--- a/f\n+++ b/f\n@@\n-1\n+x\n--- a/g\n+++ b/g\n@@\n-3\n+y\n").unwrap_err();
    assert_eq!(error.kind, ErrorKind::EditConflict);
    assert_eq!([site.text("f"), site.text("g")], ["1\n", "2\n"]);
}

#[test]
fn a_failure_between_renames_is_rolled_back() {
    let site = Site::new(&[("f", "1\n"), ("g", "2\n")]);
    let error =
        site.prepare(THREE_FILES).unwrap().apply(|| site.put("last", "theirs")).unwrap_err();
    assert_eq!(error.kind, ErrorKind::EditConflict);
    assert_eq!(site.names(), ["f", "g", "last"]);
    assert_eq!([site.text("f"), site.text("last")], ["1\n", "theirs"]);
}

#[test]
fn recovery_names_what_a_crash_changed_and_clears_up() {
    let site = Site::new(&[("f", "1\n"), ("g", "2\n")]);
    let change = site.prepare(THREE_FILES).unwrap();
    let manifest = change.manifest().clone();
    catch_unwind(AssertUnwindSafe(|| change.apply(|| resume_unwind(Box::new("crash")))))
        .unwrap_err();
    assert!(site.names().len() > 2);
    let recovery = site.workspace.recover(&manifest);
    assert_eq!(recovery.changed, ["f"]);
    assert_eq!(recovery.unchanged, ["d/e/new", "last", "g"]);
    assert_eq!(site.names(), ["f", "g"]);
}

#[test]
fn edits_at_the_same_moment_land_or_conflict() {
    let site = Site::new(&[("f", "end\n")]);
    let add = |name: String| match site.replace("f", "end\n", &format!("{name}\nend\n")) {
        Ok(_) => true,
        Err(error) if error.kind == ErrorKind::EditConflict => false,
        Err(error) => panic!("{error}"),
    };
    let landed: usize = std::thread::scope(|scope| {
        let work =
            |thread| scope.spawn(move || (0..25).filter(|n| add(format!("{thread}-{n}"))).count());
        [0, 1, 2, 3].map(work).map(|thread| thread.join().unwrap()).iter().sum()
    });
    assert!(landed >= 25);
    assert_eq!((site.text("f").lines().count(), site.names().len()), (landed + 1, 1));

    let stale = site.prepare("*** Update File: f\n-end\n+END\n").unwrap();
    site.put("f", "theirs\nend\n");
    assert_eq!(stale.apply(|| ()).unwrap_err().kind, ErrorKind::EditConflict);
}

#[test]
#[cfg(unix)]
fn the_mode_and_a_link_are_kept() {
    use std::os::unix::fs::PermissionsExt;

    let site = Site::new(&[("run", "a\n")]);
    let mode = |name: &str| fs::metadata(site.dir.join(name)).unwrap().permissions().mode() & 0o777;
    fs::set_permissions(site.dir.join("run"), fs::Permissions::from_mode(0o750)).unwrap();
    site.link("link", "run");
    site.replace("link", "a", "b").unwrap();
    site.write("link", "c").unwrap();
    site.workspace.upload("link").unwrap().finish().unwrap();
    assert!(
        site.dir.join("link").is_symlink() && site.text("run").is_empty() && mode("run") == 0o750
    );
    site.patch("*** Delete File: link\n*** Update File: run\n*** Move to: moved\n").unwrap();
    assert_eq!((site.names(), mode("moved")), (vec!["moved".into()], 0o750));
    site.patch("diff --git a/moved b/moved\nold mode 100755\nnew mode 100644\n").unwrap();
    assert_eq!(mode("moved"), 0o640);
}

#[test]
fn an_upload_appears_whole_or_leaves_nothing() {
    let site = Site::new(&[]);
    let start = || {
        let mut upload = site.workspace.upload("d/e/f").unwrap();
        [b"ab\0", b"cd\xff"].iter().for_each(|piece| upload.write(*piece).unwrap());
        upload
    };
    drop(start());
    assert!(site.names().is_empty());
    let written = start().finish().unwrap();
    assert_eq!((written.size, written.created, site.names().len()), (6, true, 1));
    assert_eq!(site.bytes("d/e/f"), b"ab\0cd\xff");
    assert!(!start().finish().unwrap().created);

    assert_eq!(site.workspace.delete("d/e").unwrap_err().kind, ErrorKind::InvalidArguments);
    ["d/e/f", "d/e", "d"].iter().for_each(|path| site.workspace.delete(path).unwrap());
    assert_eq!(site.workspace.delete("d").unwrap_err().kind, ErrorKind::NotFound);
}

#[test]
fn a_file_over_the_limit_is_not_edited_but_can_be_replaced() {
    let site = Site::new(&[]);
    fs::File::create(site.dir.join("f")).unwrap().set_len(65 << 20).unwrap();
    assert_eq!(site.replace("f", "a", "b").unwrap_err().http_status(), 413);
    site.write("f", "small").unwrap();
    assert_eq!(site.replace("f", "a", &"\n".repeat(1_000_001)).unwrap_err().http_status(), 413);
    assert_eq!(site.text("f"), "small");
}
