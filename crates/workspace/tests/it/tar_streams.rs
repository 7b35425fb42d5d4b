//! Where a tar stream may end.

use std::io::{self, Write};

use runward_workspace::tree::{Dialect, read_tar};

use crate::site::Site;

/// Two files of five bytes. Their headers start at 0 and 1024, and the end mark at 2048.
fn two_files() -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for name in ["first", "last"] {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(5);
        archive.append_data(&mut header, name, &b"hello"[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

/// The text of each file.
fn texts(stream: &[u8], dialect: Dialect) -> io::Result<Vec<Vec<u8>>> {
    let mut texts = Vec::new();
    read_tar(stream, dialect, &mut |_, content| {
        let mut text = Vec::new();
        content.read(5, |bytes| io::copy(bytes, &mut text))?;
        texts.push(text);
        Ok(())
    })?;
    Ok(texts)
}

#[test]
fn a_layer_needs_no_padding_and_no_end_mark() {
    let whole = two_files();
    for length in [1541, 1542, 2047, 2048, whole.len()] {
        let found = texts(&whole[..length], Dialect::Image).unwrap();
        assert_eq!(found, [b"hello"; 2], "{length} bytes");
    }
}

#[test]
fn a_layer_that_is_cut_in_a_header_or_in_data_is_refused() {
    let whole = two_files();
    for length in [1, 511, 512, 516, 1025, 1535, 1536, 1540] {
        assert!(texts(&whole[..length], Dialect::Image).is_err(), "{length} bytes");
    }
}

#[test]
fn an_upload_or_a_snapshot_needs_its_end_mark() {
    let (site, whole) = (Site::new(&[]), two_files());
    for length in [517, 1024, 1025, 1540, 1541, 2047, 2048, whole.len()] {
        let (stream, is_whole) = (&whole[..length], length == whole.len());
        let mut upload = tempfile::tempfile().unwrap();
        upload.write_all(stream).unwrap();
        let prepared = site.workspace.prepare_archive("new", upload);
        assert_eq!(prepared.is_ok(), is_whole, "{length} bytes");
        assert_eq!(texts(stream, Dialect::Overlay).is_ok(), is_whole, "{length} bytes");
    }
}
