use regex::Regex;

use super::*;

/// The head, the bytes left out, their offset, and the tail.
fn parts(text: &str) -> (&str, usize, usize, &str) {
    let note = Regex::new(r"\[(\d+) bytes left out.*: read_output at offset (\d+)\]\n").unwrap();
    let found = note.captures(text).expect(text);
    let range = found.get(0).unwrap().range();
    (&text[..range.start], found[1].parse().unwrap(), found[2].parse().unwrap(), &text[range.end..])
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_reply_never_exceeds_its_cap(
        streams in [awkward_bytes(600), awkward_bytes(100)],
        view in any_exact_view(),
        mode in prop::sample::select(&[OutputMode::Exact, OutputMode::Clean][..]),
        max_bytes in prop_oneof![0..150usize, 0..3000usize],
        quota in prop_oneof![0..1000u64, Just(1 << 20)],
        finished: bool,
    ) {
        let mut job = Job::with_quota(quota);
        for stream in Stream::BOTH {
            job.writer.append(stream, &streams[stream.index()]);
        }
        let view = View { mode, finished, ..view };
        let (reply, whole) = (job.render(capped(max_bytes, view)), job.render(view));
        prop_assert!(reply.text.concat().len() <= max_bytes);
        prop_assert_eq!(reply.next, whole.next);
        if whole.text.concat().len() <= max_bytes {
            prop_assert_eq!(reply, whole);
        } else {
            prop_assert!(reply.truncated);
        }
        if finished {
            job.paged(capped(max_bytes.max(64), view));
        }
    }
}

#[test]
fn the_note_accounts_for_every_byte() {
    let raw = seq(200_000);
    for view in [EXACT, CLEAN] {
        let text = shown(&raw, capped(1000, view));
        let (head, omitted, offset, tail) = parts(&text);
        assert!(head.len() > 400 && tail.len() > 400);
        assert_eq!((head, tail), (&raw[..offset], &raw[offset + omitted..]));
        assert!(raw[..offset + omitted].ends_with('\n'));
    }
}

#[test]
fn the_last_line_and_a_short_stderr_survive() {
    let mut job = Job::printing(format!("{}\nFAILED\n", "0".repeat(500_000)));
    job.writer.append(Stream::Stderr, seq(1000).as_bytes());
    let [stdout, stderr] = job.render(capped(16 << 10, CLEAN)).text;
    assert!(stdout.ends_with("0\nFAILED\n") && stdout.len() > 12_000);
    assert_eq!(stderr, seq(1000));
    assert_eq!(job.render(capped(10, EXACT)).text, ["ILED\n", "1000\n"]);
    let halves = job.render(capped(2000, EXACT)).text.map(|text| text.len());
    assert!(halves.iter().all(|length| (900..1100).contains(length)), "{halves:?}");
}

#[test]
fn cuts_fall_between_characters() {
    let job = Job::printing("€".repeat(100_000));
    for cap in 200..206 {
        let [text, _] = job.render(capped(cap, EXACT)).text;
        let (head, _, _, tail) = parts(&text);
        assert_eq!((head.trim_start_matches('€'), tail.trim_start_matches('€')), ("\n", ""));
    }
}

#[test]
fn lost_bytes_are_counted_whether_or_not_the_rest_fits() {
    let mut job = Job::with_quota(16_000);
    job.print(seq(20_000));
    let lost = format!("{} bytes lost", job.writer.totals()[0] - job.writer.stored_bytes());
    for cap in [500, 1 << 20] {
        let Rendered { text: [text, _], truncated, .. } = job.render(capped(cap, EXACT));
        assert!(truncated && text.contains(&lost), "{text}");
        assert!(text.starts_with("1\n2\n") && text.ends_with("\n20000\n"));
    }
}

#[cfg(unix)]
#[test]
fn a_huge_log_is_read_only_at_its_ends() {
    use std::os::unix::fs::FileExt;
    let (job, size) = (Job::printing("start\n"), 1 << 36);
    let head = std::fs::File::options().write(true).open(job.dir.path().join("job.stdout"));
    head.unwrap().write_all_at(b"FAILED\n", size).unwrap();
    let logs = [Log::open(job.dir.path(), JOB, Stream::Stdout, size + 7), job.log(Stream::Stderr)];
    for view in [EXACT, CLEAN] {
        let [text, _] = render(&logs, [0, 0], capped(1000, view)).unwrap().text;
        let (head, _, _, tail) = parts(&text);
        assert!(head.starts_with("start\n") && tail.ends_with("FAILED\n"));
    }
}
