//! gzip, gunzip and zcat. The compressed bytes are valid gzip, though not those that GNU's would choose.

use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind::Unsupported, Write};

use flate2::bufread::GzDecoder;
use flate2::{Compression, GzBuilder};
use runward_workspace::MetadataExt;

use crate::context::{Cx, Result, reason, refuse, refuse_if, show};
use crate::options::Options;
use crate::paths::base_name;
use crate::streams::{Input, Output};

const WARNING_STATUS: i32 = 2;
/// GNU knows these in either case.
const OTHER_SUFFIXES: [&str; 7] = [".gz", "-gz", ".z", "-z", "_z", ".tgz", ".taz"];

struct Gzip<'a> {
    cx: Cx<'a>,
    options: Options<'a>,
    expands: bool,
}

pub fn gzip(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "c|stdout|to-stdout d|decompress|uncompress k|keep f|force t|test n|no-name q|quiet 1|fast 2 3 4 5 6 7 8 9|best",
    )?;
    let gzip =
        Gzip { cx, expands: cx.name != "gzip" || options.has("d") || options.has("t"), options };
    let to_stdout = cx.name == "zcat" || gzip.options.has("c");
    refuse_if(gzip.expands && to_stdout && gzip.options.has("f"), "-f when expanding to stdout")?;
    let joins = to_stdout && gzip.options.operands.len() > 1;
    for name in gzip.options.inputs() {
        let suffixed = [name, b".gz"].concat();
        let is_short = cx.stat(name, false).is_err() && cx.stat(&suffixed, false).is_ok();
        let name = if gzip.expands && is_short && name != b"-" { &suffixed } else { name };
        let done = match name {
            _ if (to_stdout || gzip.options.has("t")) && name != b"-" && cx.is_dir(name) => {
                gzip.skip(name, "is a directory -- ignored", WARNING_STATUS)
            }
            _ if gzip.options.has("t") => gzip.convert(name, &mut Output::Null),
            _ if to_stdout || name == b"-" => gzip.convert(name, &mut Output::Stdout(cx)),
            _ => gzip.replace(name),
        };
        match done {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Err(error.into()),
            Err(error) if error.kind() == Unsupported => {
                return refuse("other formats or suffixes, or a file with a special mode");
            }
            Err(error) if joins && error.kind() == io::ErrorKind::UnexpectedEof => {
                return refuse("a file that is cut short, among several");
            }
            Err(error) => cx.fail(format_args!("{}: {}", show(name), reason(&error))),
            Ok(()) => {}
        }
    }
    Ok(())
}

impl Gzip<'_> {
    fn convert(&self, name: &[u8], output: &mut Output<'_>) -> io::Result<()> {
        let mut input = Input::open(self.cx, name)?;
        if self.expands {
            let mut input = BufReader::with_capacity(crate::context::BUFFER_BYTES, input);
            if let [0x1f, 0x9d | 0x1e | 0xa0, ..] | [b'P', b'K', 3, 4, ..] = input.fill_buf()? {
                return Err(Unsupported.into());
            }
            io::copy(&mut GzDecoder::new(&mut input), output)?;
            // GNU takes a last single byte for a header that is cut short.
            while matches!(input.fill_buf()?, [0x1f, 0x8b, ..] | [1..=255]) {
                io::copy(&mut GzDecoder::new(&mut input), output)?;
            }
            if io::Read::bytes(input).any(|byte| !matches!(byte, Ok(0))) {
                self.skip(name, "has trailing garbage -- ignored", WARNING_STATUS)?;
            }
            return output.flush();
        }
        let mut header = GzBuilder::new().operating_system(3);
        if !self.options.has("n") && input.regular().is_some() {
            header =
                header.filename(base_name(name)).mtime(self.cx.stat(name, true)?.mtime() as u32);
        }
        let level =
            self.options.given.iter().rev().find_map(|(name, _)| name.parse().ok()).unwrap_or(6);
        let mut encoder = header.write(output, Compression::new(level));
        io::copy(&mut input, &mut encoder)?;
        encoder.finish()?.flush()
    }

    fn skip(&self, name: &[u8], why: &str, status: i32) -> io::Result<()> {
        self.cx.warn(format_args!("{} {why}", show(name)));
        self.cx.status.set(if self.cx.status.get() == 0 { status } else { self.cx.status.get() });
        Ok(())
    }

    fn replace(&self, name: &[u8]) -> io::Result<()> {
        let (cx, force) = (self.cx, self.options.has("f"));
        let found = cx.stat(name, force)?;
        let expanded = name
            .strip_suffix(b".gz")
            .map(<[u8]>::to_vec)
            .or_else(|| Some([name.strip_suffix(b".tgz")?, b".tar"].concat()));
        let target = match expanded {
            _ if found.is_symlink() => return Err(runward_workspace::Errno::LOOP.into()),
            _ if !found.is_file() || (found.nlink() > 1 && !force) => {
                return self.skip(name, "is not a file with one link -- ignored", WARNING_STATUS);
            }
            _ if found.mode() & 0o7000 != 0 || base_name(name) == b".gz" => {
                return Err(Unsupported.into());
            }
            None if OTHER_SUFFIXES
                .iter()
                .any(|it| name.to_ascii_lowercase().ends_with(it.as_bytes())) =>
            {
                return Err(Unsupported.into());
            }
            Some(target) if self.expands => target,
            None if self.expands && self.options.has("q") => return Ok(()),
            None if self.expands => {
                return self.skip(name, "has an unknown suffix -- ignored", WARNING_STATUS);
            }
            Some(_) if !force => return self.skip(name, "already has .gz suffix -- unchanged", 0),
            _ => [name, b".gz"].concat(),
        };
        if cx.stat(&target, false).is_ok() {
            if !force {
                return self.skip(&target, "already exists; not overwritten", WARNING_STATUS);
            }
            cx.root.remove_file(cx.path(&target))?;
        }
        let mut output = Output::File(BufWriter::new(cx.create_new(&target, 0o600)?));
        self.convert(name, &mut output)
            .inspect_err(|_| drop(cx.root.remove_file(cx.path(&target))))?;
        cx.preserve(&found, &target)?;
        if self.options.has("k") { Ok(()) } else { cx.root.remove_file(cx.path(name)) }
    }
}
