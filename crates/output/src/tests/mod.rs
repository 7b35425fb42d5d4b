mod clean;
mod crlf;
mod decode;
mod find;
mod render;
mod store;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use runward_protocol::{OutputMode, Stream};
use tempfile::TempDir;

use crate::{Log, LogWriter, Rendered, View, read_from, render};

const JOB: &str = "job";
const EXACT: View = View {
    mode: OutputMode::Exact,
    code_page: None,
    folds_crlf: false,
    max_bytes: 4 << 20,
    finished: true,
};
const CLEAN: View = View { mode: OutputMode::Clean, ..EXACT };

fn running(view: View) -> View {
    View { finished: false, ..view }
}

fn capped(max_bytes: usize, view: View) -> View {
    View { max_bytes, ..view }
}

fn with_code_page(name: &str, view: View) -> View {
    View { code_page: Some(name.parse().unwrap()), ..view }
}

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// A job's log in a directory of its own.
struct Job {
    dir: TempDir,
    writer: LogWriter,
}

impl Job {
    fn with_quota(quota: u64) -> Self {
        let dir = TempDir::new().unwrap();
        Self { writer: LogWriter::new(dir.path(), JOB, quota), dir }
    }

    fn printing(bytes: impl AsRef<[u8]>) -> Self {
        let mut job = Self::with_quota(256 << 20);
        job.print(bytes);
        job
    }

    fn print(&mut self, bytes: impl AsRef<[u8]>) {
        self.writer.append(Stream::Stdout, bytes.as_ref());
    }

    fn log(&self, stream: Stream) -> Log {
        Log::open(self.dir.path(), JOB, stream, self.writer.totals()[stream.index()])
    }

    fn stdout(&self) -> Log {
        self.log(Stream::Stdout)
    }

    fn render(&self, view: View) -> Rendered {
        render(&Stream::BOTH.map(|stream| self.log(stream)), [0, 0], view).unwrap()
    }

    /// All pages of stdout, joined.
    fn paged(&self, view: View) -> String {
        let (log, mut text, mut offset) = (self.stdout(), String::new(), 0);
        loop {
            let page = read_from(&log, offset, view).unwrap();
            assert!(page.content.len() <= view.max_bytes);
            text += &page.content;
            if !page.truncated {
                assert_eq!(page.next_offset, log.total());
                return text;
            }
            assert!(page.next_offset > offset, "stuck at {offset}");
            offset = page.next_offset;
        }
    }
}

fn shown(bytes: impl AsRef<[u8]>, view: View) -> String {
    let [stdout, _] = Job::printing(bytes).render(view).text;
    stdout
}

/// What each observation shows: one after each write, and one after the end.
fn observed<'a>(writes: impl IntoIterator<Item = &'a [u8]>, view: View) -> Vec<String> {
    let (mut job, mut from) = (Job::printing(""), [0, 0]);
    let observe = |write: Option<&[u8]>| {
        job.print(write.unwrap_or_default());
        let logs = Stream::BOTH.map(|stream| job.log(stream));
        let reply = render(&logs, from, View { finished: write.is_none(), ..view }).unwrap();
        from = reply.next;
        reply.text[0].clone()
    };
    writes.into_iter().map(Some).chain([None]).map(observe).collect()
}

fn seq(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(to_bytes).collect()
}

/// Bytes rich in BOMs, characters of several encodings, halves of them, and line ends.
fn awkward_bytes(pieces: usize) -> impl Strategy<Value = Vec<u8>> {
    const BOMS: &[&[u8]] = &[b"", b"", b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb"];
    const PIECES: &[&[u8]] = &[
        b"a",
        b"text ",
        b"\n",
        b"\r",
        b"\r\n",
        b"\n\0",
        b"5",
        b"\\",
        b"\x1b[1m",
        b"\xc3\xa9",
        b"\xe6\x97\xa5",
        b"\xf0\x9f\x98\x80",
        b"\xc4\xe3",
        b"\x95\x5c",
        b"\x81\x30\x81\x30",
        b"\x88\x62",
        b"\x3d\xd8",
        b"\xd8\x3d",
        b"\xde\xde",
    ];
    let piece = prop_oneof![
        8 => prop::sample::select(PIECES).prop_map(<[u8]>::to_vec),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ];
    (prop::sample::select(BOMS), prop::collection::vec(piece, 0..pieces))
        .prop_map(|(bom, pieces)| [bom, &pieces.concat()].concat())
}

fn any_exact_view() -> impl Strategy<Value = View> {
    prop::option::weighted(0.7, prop::sample::select(&["gbk", "shift_jis", "cp437", "big5"][..]))
        .prop_map(|name| name.map_or(EXACT, |name| with_code_page(name, EXACT)))
}
