use super::*;

#[test]
fn lines_look_as_they_last_did() {
    for (raw, clean) in [
        ("\x1b[1;31mred\x1b[0m\tplain\r\n", "red\tplain\n"),
        ("\x1b]0;title\x07a\x1b]8;;link\x1b\\b\x1b(Bc\x07", "abc"),
        ("\x1b]never closed\nnext\n", "\nnext\n"),
        ("hello\rHE\n", "HEllo\n"),
        ("working\r\x1b[Kok\n", "ok\n"),
        ("working\x1b[2K\x1b[1Gok\n", "ok\n"),
        ("working\x1b[1K\rok\n", "ok\n"),
        ("wait |\x08/\x08-", "wait -"),
        ("10%\x1b[3D99%", "99%"),
        ("a\x1b[99999999999999999999999Cb", "a b"),
        ("5 °C\x1fnext", "5 °Cnext"),
    ] {
        assert_eq!(shown(raw, CLEAN), clean, "{raw:?}");
        assert_eq!(shown(raw, EXACT), raw);
    }
    assert_eq!(shown(utf16("\x1b[1mok\r\n", u16::to_le_bytes), CLEAN), "ok\n");
}

#[test]
fn redraws_do_not_count_against_the_cap() {
    let raw: String = (1..=5000).map(|number| format!("\r\x1b[32m{number}\x1b[0m")).collect();
    let reply = Job::printing(&raw).render(capped(16 << 10, CLEAN));
    assert_eq!((reply.text[0].as_str(), reply.truncated), ("5000", false));
    assert_eq!(reply.next[0], raw.len() as u64);
}

#[test]
fn a_running_progress_bar_shows() {
    assert_eq!(observed([&b"\r10%"[..], b"\r20%\r30%\r"], CLEAN), ["10%", "30%", ""]);
    assert_eq!(shown("█ 1\r██ 2\r", running(with_code_page("gbk", CLEAN))), "██ 2");
}

#[test]
fn escapes_and_crlf_may_be_split_anywhere() {
    let raw = b"\x1b[38;5;1mone\x1b[0m\r\n\x1b]0;title\x1b\\two\r\n\x1b[";
    for size in 1..raw.len() {
        assert_eq!(observed(raw.chunks(size), CLEAN).concat(), "one\ntwo\n");
    }
}

#[test]
fn paging_gives_every_line_once() {
    let raw = seq(300).replace('\n', "\x1b[0m is done\r>\r\n") + &"\x1b[1mé".repeat(500);
    assert_eq!(Job::printing(&raw).paged(capped(64, CLEAN)), shown(&raw, CLEAN));
}

#[test]
fn binary_data_becomes_a_note_and_text_stays() {
    let zeros = [&b"start\n"[..], &[0; 1 << 20], b"FAILED\n"].concat();
    assert_eq!(shown(zeros, CLEAN), "start\n[1048576 bytes of binary data]FAILED\n");
    assert_eq!(shown([0xff; 100], CLEAN), "[100 bytes of binary data]");
    assert_eq!(
        shown(b"\0\0\nthe first file ended\n\0\0\0\ncaf\xe9\n", CLEAN),
        "[2 bytes of binary data]\nthe first file ended\n[3 bytes of binary data]\ncaf\u{fffd}\n"
    );
    let latin1 = b"\xc9t\xe9 d\xe9j\xe0 pass\xe9, le caf\xe9 est \xe0 c\xf4t\xe9.\n".repeat(500);
    assert_eq!(shown(&latin1, CLEAN), String::from_utf8_lossy(&latin1));
}

#[test]
fn lone_nuls_show_as_separators() {
    let listing = seq(3000).replace('\n', "\0");
    for raw in ["a.txt\0b.txt\0c.txt\0\nFAILED\nx\0\nok\n", "a\0b\0c\0", " M é\0?? b\0", &listing]
    {
        assert_eq!(shown(raw, CLEAN), raw.replace('\0', "␀"));
        assert_eq!(Job::printing(raw).paged(capped(64, CLEAN)), raw.replace('\0', "␀"));
    }
    assert_eq!(shown("ok\r\0\n", CLEAN), "ok\n");
}

#[test]
fn nuls_in_runs_or_among_junk_are_a_note_that_spares_the_text_between() {
    let long = "word ".repeat(20);
    for (raw, clean) in [
        ("\0\x01\x02", "[3 bytes of binary data]"),
        (&"\x01\0".repeat(50), "[100 bytes of binary data]"),
        ("\0\0a.txt\0b.txt\0", "[2 bytes of binary data]a.txt␀b.txt␀"),
        ("\0\0\nFAILED\n\0\0", "[2 bytes of binary data]\nFAILED\n[2 bytes of binary data]"),
        (
            &format!("\0\0{long}\0\0\0\0end"),
            &format!("[2 bytes of binary data]{long}[4 bytes of binary data]end"),
        ),
    ] {
        assert_eq!(shown(raw, CLEAN), clean, "{raw:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..seeded() })]

    /// Chance can spell text anywhere in them, so neither one note nor a short result is certain.
    #[test]
    fn random_bytes_spare_the_lines_around_them(junk in prop::collection::vec(any::<u8>(), 0..8000)) {
        let text = shown([b"start\n", &junk[..], b"\nFAILED\n"].concat(), CLEAN);
        prop_assert!(text.starts_with("start\n") && text.ends_with("\nFAILED\n"), "{text}");
    }

    #[test]
    fn random_bytes_with_no_room_for_text_are_one_note(
        pieces in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..12), 20..1000),
    ) {
        let junk = [&[0x02][..], &pieces.join(&0x02), &[0x02]].concat();
        let text = shown([b"start\n", &junk[..], b"\nFAILED\n"].concat(), CLEAN);
        prop_assert_eq!(text, format!("start\n[{} bytes of binary data]\nFAILED\n", junk.len()));
    }
}
