//! The ordinary forms of a source file and of its name.

use std::fs;

use runward_protocol::ErrorKind;

use crate::site::{Site, git};

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|letter| letter as u8).collect()
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

#[test]
fn every_form_of_a_file_is_read_and_edited_alike_and_keeps_its_form() {
    let forms: [fn(&str) -> Vec<u8>; 9] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replacen('\n', "\r\n", 1).into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| text.trim_end().into(),
        |text| format!("{text}// Привет 世界 مرحبا 🙂\n").into(),
        |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
        latin1,
    ];
    let (before, after) = ("café\nnaïve\nend\n", "café\nnaïve\nEND\nvoilà\n");
    for (index, form) in forms.iter().enumerate() {
        let site = Site::new(&[]);
        site.put("f", form(before));
        let content = site.read("f", Some([1, 3]), 100).unwrap().content;
        assert!(content.lines().eq(before.lines()), "form {index}: {content:?}");
        site.patch_file("f", "@@\n café\n naïve\n-end\n+END\n+voilà\n").unwrap();
        assert_eq!(site.bytes("f"), form(after), "form {index}");
        site.replace("f", "é\nnaïve\nEND\nvoilà", "é\nnaïve\nend").unwrap();
        assert_eq!(site.bytes("f"), form(before), "form {index}");
    }
}

#[test]
fn an_lf_diff_changes_one_byte_of_a_crlf_file_with_a_bom() {
    let site = Site::new(&[("f", "\u{feff}a\r\nb\r\n")]);
    site.patch_file("f", "@@ -1,2 +1,2 @@\n a\n-b\n+c\n").unwrap();
    assert_eq!(site.text("f"), "\u{feff}a\r\nc\r\n");
    site.patch_file("f", "@@\n-a\n+z\n").unwrap();
    assert_eq!(site.text("f"), "\u{feff}z\r\nc\r\n");
}

#[test]
fn text_that_a_legacy_file_cannot_hold_is_refused_and_other_bytes_survive() {
    let site = Site::new(&[]);
    site.put("f", b"\xc4\xe3\x81\xba\xc3\nold\n");
    let error = site.replace("f", "old", "世界").unwrap_err();
    assert!(error.kind == ErrorKind::InvalidArguments && error.message.contains("not UTF-8"));
    site.replace("f", "old", "new").unwrap();
    assert_eq!(site.bytes("f"), b"\xc4\xe3\x81\xba\xc3\nnew\n");
}

#[test]
fn names_work_as_git_writes_them() {
    let names = ["with space.txt", "a b/c d", "naïve 世界.rs", "quo\"te\\\t", "b/x"];
    let (source, site) = (Site::new(&[]), Site::new(&[]));
    git(&source.dir, &["init", "-q"]);
    let mut tree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904".to_owned();
    let mut follow = || {
        git(&source.dir, &["add", "-A"]);
        site.patch(
            &String::from_utf8(git(&source.dir, &["diff", "--cached", "-M", &tree])).unwrap(),
        )
        .unwrap();
        tree = String::from_utf8(git(&source.dir, &["write-tree"])).unwrap().trim().into();
    };
    for content in ["", "one\n"] {
        names.iter().for_each(|name| source.put(name, content));
        follow();
        names.iter().for_each(|name| assert_eq!(site.text(name), content));
    }
    for name in names {
        fs::rename(source.dir.join(name), source.dir.join(format!("{name} 2"))).unwrap();
    }
    follow();
    for name in names {
        assert!(site.text(&format!("{name} 2")) == "one\n" && !site.dir.join(name).exists());
    }
}
