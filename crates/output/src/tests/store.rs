use std::fs;

use super::*;
use crate::{Extent, Piece, file_name, measure, remove};

/// Each byte of a log, or `None` where it is lost.
fn contents(log: &Log) -> Vec<Option<u8>> {
    let mut all = Vec::new();
    loop {
        match log.read(all.len() as u64, 100).unwrap() {
            Piece::Bytes(bytes) => all.extend(bytes.into_iter().map(Some)),
            Piece::Gap { until } => all.resize(until as usize, None),
            Piece::End => return all,
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 50, ..seeded() })]

    #[test]
    fn quota_holds_and_what_is_kept_is_right(
        quota in prop_oneof![0..64u64, 64..4000u64],
        writes in prop::collection::vec((0..2usize, prop::collection::vec(any::<u8>(), 0..300)), 0..20),
    ) {
        let mut job = Job::with_quota(quota);
        let mut written = [Vec::new(), Vec::new()];
        for (index, bytes) in writes {
            job.writer.append(Stream::BOTH[index], &bytes);
            written[index].extend(bytes);
            let on_disk = measure(job.dir.path(), JOB).stored_bytes;
            prop_assert!(on_disk <= quota);
            prop_assert_eq!(on_disk, job.writer.stored_bytes());
        }
        let under_quota = written.concat().len() as u64 <= quota;
        for (stream, written) in Stream::BOTH.into_iter().zip(written) {
            let log = job.log(stream);
            let kept = contents(&log);
            prop_assert_eq!(kept.len(), written.len());
            prop_assert!(kept.iter().zip(&written).all(|(kept, byte)| kept.is_none_or(|kept| kept == *byte)));
            let first_lost = kept.iter().position(Option::is_none).map(|index| index as u64);
            prop_assert_eq!(log.first_gap(0..u64::MAX).map(|gap| gap.start), first_lost);
            prop_assert!(first_lost.is_none_or(|offset| !under_quota && offset >= quota / 4));
            prop_assert!(quota < 64 || kept.last() != Some(&None));
        }
    }
}

#[test]
fn files_come_with_the_first_byte_and_go_with_remove() {
    let mut job = Job::with_quota(64);
    let dir = job.dir.path().to_owned();
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
    job.writer.touch(Stream::Stderr);
    job.print("0123456789abcdef and a tail");
    job.writer.touch(Stream::Stdout);
    let head = dir.join(file_name(JOB, Stream::Stdout));
    assert_eq!(fs::read(&head).unwrap(), b"0123456789abcdef");
    assert_eq!(fs::read(dir.join("job.stderr")).unwrap(), b"");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&head).unwrap()) & 0o777, 0o600);
    assert_eq!(measure(&dir, JOB), Extent { totals: [27, 0], stored_bytes: 27 });

    remove(&dir, JOB).unwrap();
    remove(&dir, JOB).unwrap();
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
    let expired = job.render(EXACT);
    assert_eq!((expired.text[0].as_str(), expired.truncated), ("[27 bytes lost]\n", true));
}

#[test]
fn a_reader_stops_at_its_total_and_survives_eviction() {
    let mut job = Job::with_quota(64);
    job.print([b'a'; 10]);
    let early = job.stdout();
    job.print([b'b'; 50]);
    assert_eq!(contents(&early), [Some(b'a'); 10]);

    let overtaken = job.stdout();
    assert_eq!(overtaken.read(16, 100).unwrap(), Piece::Bytes(vec![b'b'; 4]));
    job.print([b'c'; 500]);
    assert_eq!(overtaken.read(20, 100).unwrap(), Piece::Gap { until: 60 });
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_leaves_a_counted_gap_and_storing_resumes() {
    let mut job = Job::with_quota(1 << 20);
    let head = job.dir.path().join(file_name(JOB, Stream::Stdout));
    std::os::unix::fs::symlink("/dev/full", &head).unwrap();
    job.print("no room\n");
    fs::remove_file(head).unwrap();
    job.print("room again\n");
    assert_eq!((job.writer.totals(), job.writer.stored_bytes()), ([19, 0], 11));
    assert_eq!(job.render(EXACT).text[0], "[8 bytes lost]\nroom again\n");
}
