//! `read_file` and `list_files`.

use runward_protocol::{FileList, ListFiles};

use crate::site::Site;

#[test]
fn following_the_message_reads_a_long_file_exactly() {
    let text: String = (1..=30_000).map(|n| format!("línea {n}\n")).collect();
    let site = Site::new(&[("f", &text)]);
    let mut seen = String::new();
    loop {
        let reply =
            site.read("f", Some([seen.lines().count() as u64 + 1, 30_000]), 100_000).unwrap();
        seen += &reply.content;
        let Some(message) = reply.message else { break };
        assert!(message.contains(&format!("[{}, 30000]", seen.lines().count() + 1)), "{message}");
    }
    assert!(seen == text);
}

#[test]
fn a_huge_file_is_not_counted() {
    let site = Site::new(&[("f", &"line\n".repeat(5000))]);
    std::fs::File::options()
        .write(true)
        .open(site.dir.join("f"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    let reply = site.read("f", Some([2, 3]), 100).unwrap();
    assert_eq!(
        (reply.content.as_str(), reply.total_lines, reply.truncated),
        ("line\nline\n", None, false)
    );
}

#[test]
fn an_image_is_an_image_and_other_binary_data_is_named() {
    let site = Site::new(&[("data", "a\0b")]);
    site.put("picture", b"GIF89a\x01\0\x01\0\0\0\0,\0\0;");
    let image = site.read("picture", None, 1).unwrap().image.unwrap();
    assert_eq!(
        (image.mime_type.as_str(), image.data.as_str()),
        ("image/gif", "R0lGODlhAQABAAAAACwAADs=")
    );
    let data = site.read("data", None, 100).unwrap();
    assert!(data.content.is_empty() && data.message.unwrap().starts_with("Binary data of 3 bytes"));
}

fn list(site: &Site, path: &str, glob: &str) -> FileList {
    site.workspace
        .list_files(&ListFiles { path: Some(path.into()), glob: Some(glob.into()) })
        .unwrap()
}

#[test]
fn a_glob_skips_links_git_and_ignored_files() {
    let files = [
        "a.rs",
        "src/b.rs",
        "src/gen.rs",
        "src/deep/c.rs",
        "src/keep.log",
        "src/x.log",
        "target/d.rs",
        ".git/e.rs",
    ];
    let site = Site::new(&files.map(|name| (name, "12")));
    site.put(".gitignore", "/target/\r\n*.log\r\n");
    site.put("src/.gitignore", "/gen.rs\n!keep.log\n");
    site.link("alias", "src");
    site.link("out", &site.outside);
    let names = |path, glob| {
        list(&site, path, glob).entries.into_iter().map(|entry| entry.name).collect::<Vec<_>>()
    };
    assert_eq!(names("", "*.rs"), ["a.rs"]);
    assert_eq!(names("", "**/*.rs"), ["a.rs", "src/b.rs", "src/deep/c.rs"]);
    assert_eq!(
        names("", "src/**"),
        ["src/.gitignore", "src/b.rs", "src/deep", "src/deep/c.rs", "src/keep.log"]
    );
    assert_eq!(names("src", "*.{log,rs}"), ["b.rs", "keep.log"]);
    assert_eq!(names("target", "*.rs"), ["d.rs"]);
    assert!(names("", "**/canary").is_empty());
    assert_eq!(names("", ""), [".git", ".gitignore", "a.rs", "alias", "out", "src", "target"]);
    let kinds: Vec<_> =
        list(&site, "", "").entries[2..5].iter().map(|entry| (entry.is_dir, entry.size)).collect();
    assert_eq!(kinds, [(false, 2), (true, 0), (false, 0)]);
}

#[test]
fn a_long_listing_is_cut_and_says_so() {
    let site = Site::new(&[]);
    (0..2001).for_each(|n| site.put(&format!("{n:04}"), ""));
    let listed = list(&site, ".", "");
    assert!(
        listed.truncated && listed.entries.len() == 2000 && listed.entries[1999].name == "1999"
    );
}
