//! `read` and `mapfile`. They take no more from a stream than they use.

use std::io::{self, Read, Seek, SeekFrom};
use std::str::FromStr;
use std::time::{Duration, Instant};

use crate::expand::is_blank;
use crate::flags::Flags;
use crate::flow::{Outcome, succeeds};
use crate::shell::Shell;
use crate::stream::Stream;
use crate::syntax::escapes::until_nul;
use crate::syntax::is_name;
use crate::variables::{Item, Setting, Value};
use crate::{Bytes, lossy, number, platform};

const TIMED_OUT: i32 = 142;

/// Reads ahead only where it can go back.
struct Input {
    stream: Stream,
    buffer: Bytes,
    unread: std::ops::Range<usize>,
    deadline: Option<Instant>,
}

impl Input {
    fn new(shell: &Shell, flags: &Flags<'_>, deadline: Option<Instant>) -> Outcome<Self> {
        let stream = shell.stream(numeric(shell, flags, "u")?.unwrap_or(0));
        shell.refuse_if(
            matches!(stream, Stream::Closed)
                || stream
                    .file()
                    .is_some_and(|file| file.metadata().is_ok_and(|found| found.is_dir())),
            "reading from a closed descriptor or a directory",
        )?;
        let buffer = vec![0; if stream.regular_file().is_some() { 1024 } else { 1 }];
        Ok(Self { stream, buffer, unread: 0..0, deadline })
    }

    fn is_ready(&self) -> bool {
        self.deadline.is_none_or(|deadline| platform::is_readable_by(&self.stream, deadline))
    }

    /// The error is the status to end with.
    fn byte(&mut self) -> Result<u8, i32> {
        while self.unread.is_empty() {
            self.unread = match self
                .is_ready()
                .then(|| self.stream.read(&mut self.buffer))
                .ok_or(TIMED_OUT)?
            {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(0) | Err(_) => return Err(1),
                Ok(count) => 0..count,
            };
        }
        self.unread.next().map(|at| self.buffer[at]).ok_or(1)
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        if let Some(mut file) = self.stream.file().filter(|_| !self.unread.is_empty()) {
            file.seek(SeekFrom::Current(-(self.unread.len() as i64))).ok();
        }
    }
}

fn numeric<T: FromStr>(shell: &Shell, flags: &Flags<'_>, flag: &str) -> Outcome<Option<T>> {
    let read = |text: &[u8]| number(text).filter(|_| !text.starts_with(b"-"));
    let refuse = |text| shell.refuse(format_args!("`-{flag} {}`, which is no count", lossy(text)));
    flags.value(flag).map(|text| read(text).ok_or_else(|| refuse(text))).transpose()
}

fn delimiter(flags: &Flags<'_>) -> u8 {
    flags.value("d").map_or(b'\n', |given| given.first().copied().unwrap_or(0))
}

fn set_array(shell: &mut Shell, name: &[u8], items: Vec<Bytes>) -> Outcome {
    if !is_name(name) || shell.is_associative(&lossy(name)) {
        return shell.fail(1, format_args!("{}: not an indexed array", lossy(name)));
    }
    let value =
        Value::Array(items.into_iter().map(|text| Item { text, ..Item::default() }).collect());
    Ok((!succeeds(shell.apply(Setting { name: lossy(name).into(), append: false, value }))?).into())
}

/// A byte, and whether a backslash protected it.
type Marked = (u8, bool);

/// At most `most` fields, the last of which takes the rest.
fn split(mut line: &[Marked], separators: &[u8], most: usize) -> Vec<Bytes> {
    let is_separator = |(byte, escaped): &Marked| !escaped && separators.contains(byte);
    let is_space = |marked: &&Marked| is_separator(marked) && is_blank(marked.0);
    let blanks = |line: &[Marked]| line.iter().take_while(is_space).count();
    line = &line[blanks(line)..];
    line = &line[..line.len() - line.iter().rev().take_while(is_space).count()];
    let mut fields = Vec::new();
    while !line.is_empty() {
        let (mut field, mut rest) =
            line.split_at(line.iter().position(is_separator).unwrap_or(line.len()));
        rest = &rest[blanks(rest)..];
        if rest.first().is_some_and(is_separator) {
            rest = &rest[1 + blanks(&rest[1..])..];
        }
        if fields.len() + 1 == most && !rest.is_empty() {
            // Here bash drops blanks at the end even if a backslash protects them.
            let spaces =
                line.iter().rev().take_while(|(byte, _)| is_space(&&(*byte, false))).count();
            (field, rest) = (&line[..line.len() - spaces], &[]);
        }
        fields.push(field.iter().map(|(byte, _)| *byte).collect());
        line = rest;
    }
    fields
}

pub fn read(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+r e s a= d= n= N= p= t= u=")?;
    if let Some(name) =
        flags.operands.first().filter(|name| !name.contains(&b'[') && !is_name(name))
    {
        return shell.fail(1, format_args!("read: `{}': not a valid identifier", lossy(name)));
    }
    let wait =
        numeric(shell, &flags, "t")?.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let mut input =
        Input::new(shell, &flags, wait.and_then(|wait| Instant::now().checked_add(wait)))?;
    if wait == Some(Duration::ZERO) {
        return Ok((!input.is_ready()).into());
    }
    if input.stream.file().is_some_and(io::IsTerminal::is_terminal) {
        shell.refuse_if(flags.has("s"), "`read -s` on a terminal")?;
        io::Write::write_all(&mut shell.stream(2), flags.value("p").unwrap_or_default()).ok();
    }
    let mut left = numeric(shell, &flags, flags.choice(&["n", "N"]))?.unwrap_or(usize::MAX);
    let (end, raw, unicode) =
        ((!flags.has("N")).then(|| delimiter(&flags)), flags.has("r"), shell.is_unicode());
    let (mut line, mut escaped, mut status) = (Vec::<Marked>::new(), false, 0);
    while left > 0 {
        let Ok(byte) = input.byte().inspect_err(|ending| status = *ending) else { break };
        match (byte, std::mem::take(&mut escaped)) {
            (b'\n', true) => {}
            (_, false) if Some(byte) == end => break,
            (b'\\', false) if !raw => escaped = true,
            (0, _) => {}
            marked => {
                line.push(marked);
                // The bytes that complete a character do not count.
                left = left.saturating_add(if unicode && byte >= 0xc2 {
                    byte.leading_ones() as usize - 1
                } else {
                    0
                }) - 1;
            }
        }
    }
    drop(input);
    let separators = if flags.has("N") || (flags.operands.is_empty() && !flags.has("a")) {
        b""
    } else {
        shell.separators()?
    };
    if let Some(name) = flags.value("a") {
        let fields = split(&line, separators, usize::MAX);
        return Ok(status.max(set_array(shell, name, fields)?));
    }
    let names = if flags.operands.is_empty() { vec![b"REPLY".to_vec()] } else { flags.operands };
    let mut fields = split(&line, separators, names.len()).into_iter();
    for name in names {
        if !shell.set_named(&name, fields.next().unwrap_or_default())? {
            return Ok(1);
        }
    }
    Ok(status)
}

pub fn mapfile(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+t d= n= s= u=")?;
    let (mut input, end) = (Input::new(shell, &flags, None)?, delimiter(&flags));
    let most = numeric(shell, &flags, "n")?.filter(|most| *most > 0).unwrap_or(usize::MAX);
    if most == usize::MAX {
        input.buffer.resize(1 << 16, 0);
    }
    let lines = std::iter::from_fn(|| {
        let mut line = Vec::new();
        while line.last() != Some(&end) {
            let Ok(byte) = input.byte() else { return Some(line).filter(|line| !line.is_empty()) };
            line.push(byte);
        }
        line.pop_if(|_| flags.has("t"));
        Some(line)
    });
    let lines = lines.map(until_nul);
    let lines = lines.skip(numeric(shell, &flags, "s")?.unwrap_or(0)).take(most).collect();
    set_array(shell, flags.operands.first().map_or(b"MAPFILE", |name| name), lines)
}
