//! Relative links, their anchors, and the tests that pages cite.

use std::collections::HashMap;

use regex::Regex;

use super::{Page, pages};
use crate::harness::repository;

/// The labels and targets of `[label]: target` lines.
fn definitions(page: &Page) -> HashMap<&str, &str> {
    page.prose.lines().filter_map(|line| line.strip_prefix('[')?.split_once("]: ")).collect()
}

fn relative_links(page: &Page) -> Vec<&str> {
    let inline = page.prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    inline.chain(definitions(page).into_values()).filter(|target| !target.contains("://")).collect()
}

/// As GitHub makes them from headings.
fn anchors(page: &Page) -> Vec<String> {
    let headings = page.prose.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|each: char| !each.is_alphanumeric() && !"-_".contains(each), "")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_relative_link_leads_to_a_file_and_its_heading() {
    let mut broken = Vec::new();
    for page in pages().into_iter().chain([Page::read("ARCHITECTURE.md")]) {
        for link in relative_links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = match file {
                "" => repository().join(&page.name),
                _ => page.directory().join(file),
            };
            let has_anchor =
                || anchors(&Page::read(path.to_str().unwrap())).iter().any(|found| found == anchor);
            if !(path.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.name));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = Page::read("README.md");
    let links = relative_links(&readme);
    for page in pages().iter().filter(|page| page.name != readme.name) {
        assert!(links.contains(&page.name.as_str()), "{}", page.name);
    }
}

#[test]
fn every_promise_names_a_test_that_is_in_the_linked_file() {
    let citation = Regex::new(r"\[([a-z_/]+)\] `(\w+)`").unwrap();
    for page in ["docs/promises.md", "docs/security.md"].map(Page::read) {
        let rows = page
            .prose
            .split("\n| Promise |")
            .skip(1)
            .flat_map(|table| table.lines().skip(2).take_while(|line| line.starts_with('|')));
        let rows: Vec<_> = rows.collect();
        assert!(!rows.is_empty(), "{} has no table of promises", page.name);
        for row in rows {
            assert!(citation.is_match(row), "no test holds {row}");
            for (_, [label, name]) in citation.captures_iter(row).map(|found| found.extract()) {
                let file = page.directory().join(definitions(&page)[label]);
                // The second form is that of `each_way!`, which makes a test of each function that it lists.
                let test = format!(r"#\[test\]\n(#\[.*\n)*fn {name}\(|\n    {name},\n");
                let source = std::fs::read_to_string(file).unwrap();
                assert!(Regex::new(&test).unwrap().is_match(&source), "no test {name} in {label}");
            }
        }
    }
}
