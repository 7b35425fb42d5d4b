use regex::Regex;

use super::*;
use crate::{Page, read_lines, scan, search};

fn found(job: &Job, pattern: &str, offset: u64, view: View) -> Page {
    search(&job.stdout(), &Regex::new(pattern).unwrap(), offset, view).unwrap()
}

/// The index of the write after which the pattern is first seen.
fn wakes_after(writes: &[&str], pattern: &str, view: View) -> Option<usize> {
    let (mut job, mut from) = (Job::printing(""), 0);
    writes.iter().position(|write| {
        job.print(write);
        let scan = scan(&job.stdout(), &Regex::new(pattern).unwrap(), from, running(view)).unwrap();
        from = scan.resume;
        assert!(scan.matched || job.stdout().total() - from <= 16 << 10, "rescans too much");
        scan.matched
    })
}

#[test]
fn the_middle_can_be_read_and_searched() {
    let raw = seq(60_000);
    for job in [Job::printing(&raw), Job::printing(utf16(&raw, u16::to_be_bytes))] {
        let lines = |first, last| read_lines(&job.stdout(), first, last, CLEAN).unwrap().content;
        assert_eq!(lines(1, 1), "1\n");
        assert_eq!(lines(50_000, 50_001), "50000\n50001\n");
        assert_eq!(lines(60_000, u64::MAX), "60000\n");
        assert_eq!(lines(70_000, 70_001), "");
        assert_eq!(found(&job, "^5{4,}$", 0, EXACT).content, "5555:5555\n55555:55555\n");
        assert_eq!(found(&job, "54321", 0, CLEAN).content, "54321:54321\n");
    }
}

#[test]
fn a_search_goes_on_where_its_cap_stopped_it() {
    let job = Job::printing(seq(500).replace('\n', "\x1b[0m\r\n"));
    let (mut all, mut page) = (String::new(), found(&job, "7$", 0, capped(64, CLEAN)));
    while page.truncated {
        assert!(page.content.len() <= 64);
        all += &page.content;
        page = found(&job, "7$", page.next_offset, capped(64, CLEAN));
    }
    let expected: String = (7..500).step_by(10).map(|line| format!("{line}:{line}\n")).collect();
    assert_eq!(all + &page.content, expected);
}

#[test]
fn a_search_returns_to_an_unfinished_line() {
    let mut job = Job::printing("one\nerr");
    let page = found(&job, "error", 0, running(EXACT));
    job.print("or\n");
    assert_eq!(found(&job, "error", page.next_offset, EXACT).content, "2:error\n");
}

#[test]
fn a_long_line_is_listed_once_around_its_match() {
    // The first match straddles the end of the first piece.
    let filler = "x".repeat((256 << 10) - 5);
    let job = Job::printing(format!("a\n{filler}needle{filler}needle{filler}y\nneedle\n"));
    let shape = Regex::new("^2:…x{400,}needlex{400,}…\n3:needle\n$").unwrap();
    for view in [EXACT, CLEAN] {
        let listed = found(&job, "needle", 0, capped(2000, view)).content;
        assert!(shape.is_match(&listed), "{listed}");
        assert_eq!(found(&job, "x$", 0, view).content, "");
        assert_eq!(found(&job, "^x", 100, view).content.lines().count(), 1);
    }
}

#[test]
fn line_numbers_count_the_line_feeds_inside_binary_data() {
    let job = Job::printing("a\n\0\0\n\0\0\n\0\0\nFAILED\n");
    assert_eq!(found(&job, "FAILED", 0, CLEAN).content, "5:FAILED\n");
    assert_eq!(read_lines(&job.stdout(), 5, 5, CLEAN).unwrap().content, "FAILED\n");
}

#[test]
fn no_line_number_is_given_after_a_gap() {
    let mut job = Job::with_quota(1600);
    job.print(seq(5000));
    let gap = job.stdout().first_gap(0..u64::MAX).unwrap();
    let lost = format!("[{} bytes lost]\n", gap.end - gap.start);
    let listed = format!("7:7\n{lost}line ? at offset {}:4999\n", seq(4998).len());
    assert_eq!(found(&job, "^(7|4999)$", 0, EXACT).content, listed);

    let page = read_lines(&job.stdout(), 4999, 5000, EXACT).unwrap();
    let note =
        format!("[line numbers are unknown after line 128: read on at offset {}]\n", gap.end);
    assert_eq!((page.content, page.next_offset), (format!("\n{lost}{note}"), gap.end));
}

#[test]
fn a_scan_finds_split_matches_and_prompts() {
    let (lines, dots) = (seq(30_000), ".".repeat(200_000));
    for view in [EXACT, CLEAN] {
        assert_eq!(wakes_after(&[&lines, "listen", "ing\n"], "^listening$", view), Some(2));
        assert_eq!(wakes_after(&[&dots, "do", "ne", "\n"], "done", view), Some(2));
        assert_eq!(wakes_after(&[&lines, "one\n", "two"], "one\ntwo", view), Some(2));
        assert_eq!(wakes_after(&["a\n", "Go on? "], r"\? $", view), Some(1));
        assert_eq!(wakes_after(&[&format!("a{dots}b"), "c"], r"^\.|\.$", view), None);
    }
    assert_eq!(wakes_after(&["re\x1b[", "1mady"], "ready", CLEAN), Some(1));
}

#[test]
fn a_scan_sees_only_what_is_new() {
    let job = Job::printing(format!("old{}new", ".".repeat(20_000)));
    let matches = |pattern| scan(&job.stdout(), &Regex::new(pattern).unwrap(), 20_003, EXACT);
    assert!(matches("new").unwrap().matched && !matches("old").unwrap().matched);
}
