//! The finer points of git commands.

use runward_policy::{Policy, Subject};
use runward_protocol::Decision;

use crate::{attached, each, judge};

#[test]
fn a_dry_run_is_allowed_and_still_says_where_it_goes() {
    for line in ["git push --dry-run up", "git push -n up", "git push -fun up main"] {
        let verdict = judge(line, &attached());
        assert_eq!(verdict.decision, Decision::Allow, "{line}");
        assert_eq!(verdict.findings[0].push.as_ref().unwrap().remote.as_deref(), Some("up"));
    }
    for line in [
        "git push -n --no-dry-run",
        "git push -o -n",
        "git push -onotify",
        "git push --no-verify",
        "for b in 1 2 3 4 5 6; do git push -n up $b; done; git push up",
        "git push -n up a; git push -n up b; git push -n up c; git push -n up d; git push -n up e; git push up",
    ] {
        assert_eq!(judge(line, &attached()).decision, Decision::Ask, "{line}");
    }
    let strict: Policy = toml::from_str("strict = true").unwrap();
    assert_eq!(strict.judge(Subject::Shell("git push -n"), &attached()).decision, Decision::Ask);
}

#[test]
fn restoring_a_directory_asks() {
    let table = "git restore src/\ngit restore a.c src/.\ngit checkout HEAD -- 'src/*'\ngit restore \"$PWD\"";
    each(table, "git-discard", |line| judge(line, &attached()));
    each("git restore src/a.c\ngit restore --staged src/", "", |line| judge(line, &attached()));
}

#[test]
fn a_push_goes_to_the_url_that_the_job_gave_its_remote() {
    let url = "https://example.com/r";
    for (before, remote) in [
        ("git remote add o2", url),
        ("git remote add -t main o2", url),
        ("git remote set-url o2", url),
        ("git remote add other", "o2"),
        ("git -C elsewhere remote add o2", "o2"),
    ] {
        let verdict = judge(&format!("{before} {url} && git push -u o2 main"), &attached());
        let push = verdict.findings.into_iter().find_map(|finding| finding.push).unwrap();
        assert_eq!(push.remote.as_deref(), Some(remote), "{before}");
    }
}

#[test]
fn a_finding_does_not_show_the_credentials_in_a_url() {
    let shown =
        |url: &str| judge(&format!("git push {url}"), &attached()).findings.remove(0).command;
    for credentials in ["me:pass", "token", "me:p@ss", "me:pa/ss", &"x".repeat(500)] {
        let url = format!("https://{credentials}@example.com/r");
        assert_eq!(shown(&url), "git push https://***@example.com/r");
    }
    assert_eq!(shown("https://example.com:8443/@a/r"), "git push https://example.com:8443/@a/r");
}
