//! Random files and changes, byte for byte.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::site::{Site, git};

/// Few, so that they repeat, and many of them look like a diff's own lines.
const LINES: &[&str] = &[
    "a",
    "b",
    "c",
    "a ",
    "  a",
    "",
    "- ",
    "-- x",
    "++ y",
    "@@ -1 +1 @@",
    "```",
    "\\ x",
    "é世",
    "*** Add File: z",
    "x\ry",
];

/// Two contents that share most of their lines.
fn versions() -> impl Strategy<Value = [String; 2]> {
    let line = (select(LINES), 0..8_usize, any::<bool>());
    let ends = any::<[(bool, bool); 2]>();
    (prop::collection::vec(line, 0..40), 0..3, ends).prop_map(|(lines, style, ends)| {
        [0, 1].map(|side| {
            let (has_bom, ends_open) = ends[side];
            let mut text = String::from(if has_bom && ends[0].0 { "\u{feff}" } else { "" });
            for (line, _, is_crlf) in
                lines.iter().filter(|(_, absent_from, _)| *absent_from != side)
            {
                text.extend([
                    *line,
                    if style == 0 || (style == 1 && *is_crlf) { "\r\n" } else { "\n" },
                ]);
            }
            if ends_open { text.trim_end_matches(['\r', '\n']).into() } else { text }
        })
    })
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_diff_from_git_and_the_diff_shown_both_give_the_target([old, new] in versions(), context in 1..4) {
        prop_assume!(old != new);
        let site = Site::new(&[("a/f", &old), ("b/f", &new), ("f", &old)]);
        let diff = git(&site.dir, &["diff", "--no-index", "--no-prefix", &format!("-U{context}"), "a/f", "b/f"]);
        let shown = site.patch(str::from_utf8(&diff).unwrap()).unwrap().remove(0).diff;
        prop_assert_eq!(&site.text("f"), &new);
        site.put("f", &old);
        site.put("shown", shown);
        git(&site.dir, &["apply", "--whitespace=nowarn", "shown"]);
        prop_assert_eq!(site.text("f"), new);
    }

    #[test]
    fn a_replacement_changes_only_its_own_text(parts in ["[ab\né]{0,12}", "[ab\né]{0,6}", "[abc\n]{0,6}", "[ab\né]{0,12}"], crlf: bool) {
        let [head, old, new, tail] = parts;
        let old = format!("<{old}>");
        let form = |middle: &str| format!("top\n{head}{middle}{tail}").replace('\n', if crlf { "\r\n" } else { "\n" });
        let site = Site::new(&[("f", &form(&old))]);
        site.replace("f", &old, &new).unwrap();
        prop_assert_eq!(site.text("f"), form(&new));
    }

    #[test]
    fn a_line_range_is_those_lines_or_their_start([text, _] in versions(), first in 1..45_u64, count in 1..45_u64, max in 0..120_usize) {
        let reply = Site::new(&[("f", &text)]).read("f", Some([first, first + count - 1]), max).unwrap();
        let lines = || text.trim_start_matches('\u{feff}').split_inclusive('\n');
        let expected: String = lines().skip(first as usize - 1).take(count as usize).collect();
        prop_assert_eq!(reply.total_lines, Some(lines().count() as u64));
        prop_assert_eq!(reply.truncated, expected.len() > max);
        prop_assert!(expected.starts_with(&reply.content) && reply.content.len() <= max);
        prop_assert!(reply.truncated || reply.content == expected);
    }
}
