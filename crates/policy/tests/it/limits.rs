//! No text crashes the policy, and no padding or nesting hides a command from it.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use runward_policy::{Policy, Subject};

use crate::{attached, judge, rules};

fn finds(line: &str, rule: &str) -> bool {
    rules(&judge(line, &attached())).contains(rule)
}

/// What goes before and after a command, any number of times, and leaves it running.
#[rustfmt::skip]
const NESTINGS: &[(&str, &str)] = &[
    ("( ", " )"), ("{ ", "; }"), ("echo $( ", " )"), ("echo \"$( ", " )\""), ("cat <( ", " )"),
    ("echo ${y:-$( ", " )}"), ("echo $((1+$( ", " )))"), ("if a; then ", "; fi"),
    ("while a; do cd b; ", "; done"), ("case a in a) ", ";; esac"), ("f() { ", "; }; f"),
    ("a && ", ""), ("a | ", ""), ("a\n", "\nb"), ("time ", ""), ("time a | ", ""),
    ("time -p ", ""), ("! ", ""),
];
const PREFIXES: &[&str] = &[
    "env ",
    "sudo -u a ",
    "eval ",
    "xargs ",
    "find . -exec ",
    "$a ",
    "a=1 ",
    "watch ",
    "cmd /c ",
    " ",
];

#[test]
fn depth_hides_nothing_on_a_small_stack() {
    let check = || {
        for (open, close) in NESTINGS.iter().copied().chain(PREFIXES.iter().map(|p| (*p, ""))) {
            for depth in [1, 9, 19, 24, 47, 100, 3000] {
                let line =
                    format!("{}git -C 'a b' push{}", open.repeat(depth), close.repeat(depth));
                // These two join their words again, which drops the quotes.
                let rejoins = matches!(open, "eval " | "watch " | "cmd /c ");
                let line = if rejoins { line.replace("'a b'", "a") } else { line };
                assert!(finds(&line, "git-push"), "{depth} of {open:?}");
            }
        }
        // The parser at its deepest, called from the walk at its deepest.
        let deepest =
            format!("{}{}git push{}", "time ".repeat(24), "a $( ".repeat(19), " )".repeat(19));
        for depth in 0..30 {
            let line = format!("{}bash <<'E'\n{deepest}\nE", "xargs -I% ".repeat(depth));
            judge(&line, &attached());
            let line = format!("{}sh -c '{deepest}'", "xargs ".repeat(depth));
            assert!(finds(&line, "git-push"), "{depth}");
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn the_deepest_parse_inside_the_deepest_walk_fits_half_the_stack() {
    let nest = |(open, close): (&str, &str), depth: usize, inner: &str| {
        format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
    };
    let more = [
        ("while a; do ", "; done"),
        ("echo \"${y:-\"`a`$(", ")\"}\""),
        ("[[ ! ( $(", ") ) ]]"),
        ("a=([$(", ")]=1)"),
    ];
    let check = move || {
        // Loops that change directory are walked many times over, which is slow and goes no deeper.
        let repeats = |(open, _): &(&str, &str)| open.contains("cd ");
        for nesting in NESTINGS.iter().copied().filter(|nesting| !repeats(nesting)).chain(more) {
            let deepest = format!("sh -c '{}'", nest(nesting, 70, "git push"));
            for depth in [11, 15, 23, 46] {
                assert!(finds(&nest(nesting, depth, &deepest), "git-push"), "{depth} {nesting:?}");
            }
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

/// Skimming cannot find these commands, whose names are in a variable.
#[test]
fn long_scripts_are_still_followed() {
    let lines = "cp -r \"$from/file\" 'a b' || echo failed\n".repeat(8000);
    assert!(finds(&format!("c='git push'\n{lines}$c"), "git-push"));
    assert!(finds(&format!("c='git push'; {{\n{lines}$c\n}}"), "git-push"));
    assert!(finds(&format!("c='git push'; $c {}", "a ".repeat(100_000)), "git-push"));
}

#[test]
fn padding_hides_nothing() {
    let pad = |unit: &str| unit.repeat((1 << 20) / unit.len() + 1);
    for line in [
        format!("{}rm -rf d", pad("echo 'a line of padding'\n")),
        format!("rm {}-rf d", pad(" ")),
        format!("rm -rf {}d", pad("/tmp/padding ")),
        format!("rm {}d -rf", pad("/tmp/padding ")),
        format!("cat <<'E'\n{}E\nsh -c \"rm -rf d\"", pad("it's (padding\n")),
        format!("a=padding; {}rm -rf d", "a=$a$a; ".repeat(99)),
        format!(
            "f0() {{ :; }}; {}rm -rf d",
            (1..40).map(|n| format!("f{n}() {{ f{0}; f{0}; }}; ", n - 1)).collect::<String>()
        ),
    ] {
        assert!(finds(&line, "recursive-removal"), "{}", &line[..40]);
    }
}

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    " ", " ", "\n", ";", "&", "|", "(", ")", "{", "}", "[", "]", "$", "$(", "${", "`", "'", "\"", "\\",
    "<", ">", "<<", "#", "@", "!", "%", "=", ",", "-", "--", "é", "\0", "a", "f", "~", "..", "/", "rm ",
    "-rf ", "git ", "-C ", "cd ", "sh ", "-c ", "env ", "find ", "-exec ", "xargs ", "printf ", "eval ",
    "command ", "trap ", "for ", "do ", "done", "os.system(", "%sx ", "%%", "iex ", "set ", "-I",
];

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_mix_of_nestings_keeps_the_decision(
        layers in prop::collection::vec((select(NESTINGS), 0..6_u8), 0..8),
        (command, rule) in select(&[
            ("rm -rf d", "recursive-removal"),
            ("git push", "git-push"),
            ("psql -c 'drop table t'", "drop-database"),
            ("ls -l", ""),
        ][..]),
    ) {
        let mut line = command.to_owned();
        for ((open, close), roll) in layers {
            line = format!("{open}{line}{close}");
            if roll == 0 {
                line = format!("bash -c '{}'", line.replace('\'', r"'\''"));
            }
        }
        prop_assert_eq!(rules(&judge(&line, &attached())), rule, "{}", line);
    }

    #[test]
    fn noise_neither_panics_nor_hides_an_earlier_command(
        noise in prop::collection::vec(select(FRAGMENTS), 0..24),
    ) {
        let text = noise.concat();
        let words: Vec<_> = noise.iter().map(|word| word.trim().to_owned()).collect();
        for subject in [Subject::Shell(&text), Subject::PowerShell(&text), Subject::Python(&text), Subject::Argv(&words)] {
            Policy::default().judge(subject, &attached());
        }
        let line = format!("git push\n{text}");
        prop_assert!(finds(&line, "git-push"), "{:?}", line);
    }
}
