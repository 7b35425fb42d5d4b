use super::*;

const WINDOWS: View = View { folds_crlf: true, ..EXACT };

#[test]
fn a_final_cr_waits_for_its_lf() {
    let writes: [&[u8]; 4] = [b"a\r", b"\nb\r", b"c\r\r", b"\n\r"];
    assert_eq!(observed(writes, WINDOWS), ["a", "\nb", "\rc\r", "\n", "\r"]);
    assert_eq!(shown("a\r\n", EXACT), "a\r\n");
}

#[test]
fn pages_never_part_a_crlf() {
    let line = "0123456\r\n\r\n";
    // The long one has a CRLF across two blocks.
    for (start, max_bytes) in (64..74).map(|cap| (0, cap)).chain([((64 << 10) - 8, 40_000)]) {
        let written = "x".repeat(start) + &line.repeat(100);
        let paged = Job::printing(&written).paged(capped(max_bytes, WINDOWS));
        assert_eq!(paged, written.replace("\r\n", "\n"));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_split_in_any_encoding_gives_the_same_text(text in "[a中\r\n]{0,12}", size in 1..4_usize) {
        let gbk = encoding_rs::GBK.encode(&text).0.into_owned();
        let encoded = [text.clone().into_bytes(), gbk, utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes)];
        for bytes in encoded {
            let seen = observed(bytes.chunks(size), with_code_page("936", WINDOWS)).concat();
            prop_assert_eq!(seen, text.replace("\r\n", "\n"));
        }
    }
}
