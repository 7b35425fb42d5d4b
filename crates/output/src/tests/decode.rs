use encoding_rs::{GBK, SHIFT_JIS};

use super::*;
use crate::CodePage;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn text_is_the_same_however_it_is_split(bytes in awkward_bytes(30), view in any_exact_view(), size in 1..9usize) {
        let whole = shown(&bytes, view);
        prop_assert_eq!(&observed(bytes.chunks(1), view).concat(), &whole);
        prop_assert_eq!(&observed(bytes.chunks(size), view).concat(), &whole);
    }

    #[test]
    fn paging_gives_every_character_once(bytes in awkward_bytes(300), view in any_exact_view(), cap in 64..100usize) {
        let mut job = Job::with_quota(bytes.len() as u64);
        job.print(&bytes);
        prop_assert_eq!(job.paged(capped(cap, view)), shown(&bytes, view));
    }

    #[test]
    fn any_offset_starts_on_a_character(bytes in awkward_bytes(20), view in any_exact_view()) {
        let job = Job::printing(&bytes);
        let whole = job.paged(view);
        for offset in 0..bytes.len() as u64 + 2 {
            prop_assert!(whole.ends_with(&read_from(&job.stdout(), offset, view).unwrap().content));
        }
    }

    #[test]
    fn each_line_decodes_as_the_libraries_do(bytes in awkward_bytes(40), index in 0..2usize) {
        let bytes = [b".", &bytes[..]].concat();
        prop_assert_eq!(shown(&bytes, EXACT), String::from_utf8_lossy(&bytes));
        let encoding = [GBK, SHIFT_JIS][index];
        let decode = |line| str::from_utf8(line).map_or_else(|_| encoding.decode_without_bom_handling(line).0, Into::into);
        let expected: String = bytes.split_inclusive(|byte| b"\r\n".contains(byte)).map(decode).collect();
        prop_assert_eq!(shown(&bytes, with_code_page(encoding.name(), EXACT)), expected);
    }

    #[test]
    fn utf16_round_trips(text in "\\PC{0,30}") {
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            prop_assert_eq!(&observed(utf16(&text, to_bytes).chunks(1), EXACT).concat(), &text);
        }
    }
}

#[test]
fn only_what_is_undecided_is_held_back() {
    assert_eq!(observed([&b"a\xe6"[..], b"\x97\xa5"], EXACT), ["a", "日", ""]);
    assert_eq!(observed([&b"\xff"[..], b"\xfeo", b"\0k\0"], EXACT), ["", "", "ok", ""]);
    assert_eq!(observed([&b"a\xe6"[..]], EXACT), ["a", "\u{fffd}"]);
    let gbk = with_code_page("936", EXACT);
    assert_eq!(observed([&b"> \xc4\xe3\xba"[..], b"\xc3"], gbk), ["> 你", "好", ""]);
    assert_eq!(observed(["> é".as_bytes(), b"\n"], gbk), ["> ", "é\n", ""]);
}

#[test]
fn a_bom_outranks_the_code_page() {
    assert_eq!(shown(b"\xef\xbb\xbfa\xc4\xe3", with_code_page("gbk", EXACT)), "a\u{fffd}\u{fffd}");
}

#[test]
fn code_pages_go_by_label_or_number() {
    for (name, bytes, text) in [
        ("cp936", &b"\xc4\xe3\xba\xc3"[..], "你好"),
        ("Shift_JIS", b"\x95\x5c\\", "表\\"),
        ("windows-1252", b"\x80", "€"),
        ("437", b"\x9b\xdb", "¢█"),
        ("CP850", b"\x9b", "ø"),
    ] {
        assert_eq!(shown(bytes, with_code_page(name, EXACT)), text);
    }
    for name in ["", "klingon", "utf-16", "1200", "iso-2022-jp", "cp99999"] {
        assert!(name.parse::<CodePage>().unwrap_err().to_string().contains("\"gbk\""));
    }
}

#[test]
fn long_lines_come_out_undamaged() {
    let euros = "€".repeat(100_000);
    assert!(shown(&euros, EXACT) == euros);

    let gbk = with_code_page("gbk", EXACT);
    let euros = euros.repeat(4);
    assert!(observed(euros.as_bytes().chunks(200_003), gbk).concat() == euros);
    let chinese = "你好世界,".repeat(70_000);
    assert!(observed(GBK.encode(&chinese).0.chunks(200_003), gbk).concat() == chinese);
}

#[test]
fn a_long_line_is_decided_in_the_same_pieces_by_every_reader() {
    let mut line = "é".repeat(600_000).into_bytes();
    line[1_100_000] = 0xff;
    let view = with_code_page("437", EXACT);
    let whole = shown(&line, view);
    assert!(whole.starts_with('é') && whole.ends_with("├⌐"));
    assert!(observed(line.chunks(131_073), view).concat() == whole);
}

#[test]
fn a_gap_damages_no_character_beside_it() {
    for quota in 1000..1012 {
        let mut job = Job::with_quota(quota);
        job.print("€".repeat(1000));
        let text = job.paged(capped(64, EXACT));
        assert!(text.starts_with('€') && text.ends_with('€'));
        let gap = job.stdout().first_gap(0..3000).unwrap();
        assert_eq!(text.replace('€', ""), format!("\n[{} bytes lost]\n", gap.end - gap.start));
    }
}
