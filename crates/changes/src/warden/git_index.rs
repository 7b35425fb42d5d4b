//! Lists the paths in git's index. Running git for that would obey the very settings that are in doubt.

/// The times, ids, mode and size that come before an entry's hash.
const STATUS_BYTES: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;

/// As many as can be read. The file does not say which hash it has, so both are tried.
pub fn paths(index: &[u8]) -> Vec<Vec<u8>> {
    let mut found = Vec::new();
    for hash_bytes in [20, 32] {
        if read(index, hash_bytes, &mut found).is_some() {
            break;
        }
    }
    found
}

fn read(index: &[u8], hash_bytes: usize, found: &mut Vec<Vec<u8>>) -> Option<()> {
    let number = |at: usize| Some(u32::from_be_bytes(*index.get(at..)?.first_chunk()?));
    let (version, mut at, mut path) = (number(4)?, 12, Vec::new());
    for _ in 0..number(8)? {
        let start = at;
        at += STATUS_BYTES + hash_bytes;
        let flags = u16::from_be_bytes(*index.get(at..)?.first_chunk()?);
        at += if flags & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        // From version 4 on, a path says how much of the one before it to drop.
        let dropped = if version >= 4 { varint(index, &mut at)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        let rest = index.get(at..)?.split(|byte| *byte == 0).next()?;
        path.extend(rest);
        at += rest.len() + 1;
        if version < 4 {
            at = start + (at - start).next_multiple_of(8);
        }
        (usize::from(flags & 0xfff) == path.len().min(0xfff)).then(|| found.push(path.clone()))?;
    }
    Some(())
}

fn varint(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}

#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn every_version_and_hash_gives_the_paths() {
        let long = format!("a/{}", "b".repeat(200));
        for (hash, version) in [("sha1", 2), ("sha1", 4), ("sha256", 3), ("sha256", 4)] {
            let directory = tempfile::tempdir().unwrap();
            let line = format!(
                "git init -q --object-format={hash}; mkdir a; touch {long} c d; git add a c; git add -N d
                 git update-index --index-version {version}"
            );
            let mut shell = std::process::Command::new("sh");
            shell.args(["-ec", &line]).current_dir(&directory).env("HOME", directory.path());
            assert!(shell.status().unwrap().success());
            let paths = super::paths(&std::fs::read(directory.path().join(".git/index")).unwrap());
            assert!(
                paths.ends_with(&[long.clone().into(), b"c".into(), b"d".into()]),
                "{hash} {version}"
            );
        }
    }
}
