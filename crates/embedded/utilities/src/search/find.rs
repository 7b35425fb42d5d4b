//! find: walking the tree and applying the expression.

use std::cmp::Ordering;
use std::time::{SystemTime, UNIX_EPOCH};

use runward_workspace::{Errno, FileType, Metadata, MetadataExt};

use super::find_parse::{Parser, Piece, Test};
use super::xargs::LINE_BYTES;
use crate::context::{Cx, Result, Stop, refuse_if, show};
use crate::files::mode::{mode_string, type_letter};
use crate::format::replace_all;
use crate::paths::{base_name, dir_name, identity, join, trim_slashes, with_one_slash};
use crate::streams::require_no_device;

struct Walk<'a> {
    cx: Cx<'a>,
    settings: Parser<'a>,
    follow: bool,
    now: f64,
    ancestors: Vec<(u64, u64)>,
    /// For each `-exec … +`, the paths that wait and their size.
    waiting: Vec<(Vec<Vec<u8>>, usize)>,
    pruned: bool,
    /// The entry being tested, as it was before `-delete` removed it or its contents.
    before: Option<Metadata>,
}

struct Entry<'a> {
    start: &'a [u8],
    path: &'a [u8],
    kind: FileType,
    depth: usize,
}

pub fn find(cx: Cx<'_>) -> Result {
    let (mut args, mut links) = (cx.args, b'P');
    while let Some([b'-', letter @ (b'P' | b'L' | b'H')]) = args.first().map(Vec::as_slice) {
        (links, args) = (*letter, &args[1..]);
    }
    let is_path = |arg: &&Vec<u8>| !matches!(arg.as_slice(), [b'-', _, ..] | b"(" | b"!");
    let (starts, expression) = args.split_at(args.iter().take_while(is_path).count());
    let mut settings = Parser::new(cx, expression, links != b'P');
    let test = settings.expression()?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let waiting = vec![Default::default(); settings.batches.len()];
    let mut walk = Walk {
        cx,
        settings,
        follow: links == b'L',
        now,
        ancestors: Vec::new(),
        waiting,
        pruned: false,
        before: None,
    };
    let here = [b".".to_vec()];
    let walked = (if starts.is_empty() { &here } else { starts }).iter().try_for_each(|start| {
        require_no_device(cx, start)?;
        let found = cx.stat(start, links != b'P').or_else(|_| cx.stat(start, false));
        let Some(found) = cx.check("", format!("'{}'", show(start)).as_bytes(), found) else {
            return Ok(());
        };
        walk.visit(&test, &Entry { start, path: start, kind: FileType::of(&found), depth: 0 })
    });
    if !matches!(walked, Ok(()) | Err(Stop::Exit(_))) {
        return walked;
    }
    (0..walk.waiting.len()).try_for_each(|batch| walk.run_batch(batch))
}

/// With the slash that a starting point may end in.
fn last_part(path: &[u8]) -> &[u8] {
    &with_one_slash(path)[trim_slashes(path).len() - base_name(path).len()..]
}

impl Walk<'_> {
    fn visit(&mut self, test: &Test<'_>, entry: &Entry<'_>) -> Result {
        let (cx, (least, most)) = (self.cx, self.settings.depths);
        let is_dir = entry.kind == FileType::Directory;
        let here =
            if is_dir && self.follow { identity(&cx.stat(entry.path, true)?) } else { (0, 0) };
        if is_dir && self.follow && self.ancestors.contains(&here) {
            cx.fail(format_args!("File system loop detected at '{}'", show(entry.path)));
            return Ok(());
        }
        self.pruned = false;
        let before = (is_dir && self.settings.contents_first).then(|| cx.stat(entry.path, true));
        if entry.depth >= least && !self.settings.contents_first {
            self.holds(test, entry)?;
        }
        if is_dir && !self.pruned && entry.depth < most {
            self.ancestors.push(here);
            for (name, mut kind) in
                cx.check("", entry.path, cx.list(entry.path)).unwrap_or_default()
            {
                let path = join(entry.path, &name);
                if kind == FileType::Symlink && self.follow {
                    kind = self.target_type(&path)?;
                }
                self.visit(
                    test,
                    &Entry { start: entry.start, path: &path, kind, depth: entry.depth + 1 },
                )?;
            }
            self.ancestors.pop();
        }
        if entry.depth >= least && self.settings.contents_first {
            self.before = before.and_then(|found| found.ok());
            self.holds(test, entry)?;
        }
        Ok(())
    }

    fn target_type(&self, path: &[u8]) -> Result<FileType> {
        let found = self.cx.stat(path, true);
        let problem = found.as_ref().err().and_then(Errno::from_io_error);
        refuse_if(problem == Some(Errno::LOOP), "a loop of symbolic links")?;
        refuse_if(self.follow && problem == Some(Errno::NOTDIR), "a link through a file")?;
        Ok(found.map_or(FileType::Symlink, |found| FileType::of(&found)))
    }

    fn stat(&self, entry: &Entry<'_>) -> Option<Metadata> {
        let now = || self.cx.stat(entry.path, entry.kind != FileType::Symlink);
        self.cx.check("", entry.path, self.before.clone().map_or_else(now, Ok))
    }

    fn holds(&mut self, test: &Test<'_>, entry: &Entry<'_>) -> Result<bool> {
        let (cx, path) = (self.cx, entry.path);
        match test {
            Test::All(tests) | Test::Any(tests) => {
                let decisive = matches!(test, Test::Any(_));
                for test in tests {
                    if self.holds(test, entry)? == decisive {
                        return Ok(decisive);
                    }
                }
                return Ok(!decisive);
            }
            Test::Not(test) => return Ok(!self.holds(test, entry)?),
            Test::Always(value) => return Ok(*value),
            Test::Name(glob) => return Ok(glob.matches(base_name(path))),
            Test::Path(glob) => return Ok(glob.matches(path)),
            Test::Regex(pattern) => {
                refuse_if(path.contains(&b'\n'), "-regex on a name with a line break")?;
                return pattern.is_match(path);
            }
            Test::Type(kinds) => return Ok(kinds.contains(&type_letter(entry.kind))),
            Test::TargetType(kinds) => {
                refuse_if(self.settings.follows, "-xtype with -L or -H")?;
                return Ok(kinds.contains(&type_letter(self.target_type(path)?)));
            }
            Test::Prune => self.pruned = true,
            Test::Quit => return Err(Stop::Exit(0)),
            Test::Print(end) => cx.put_line(path, *end)?,
            Test::Delete if path == b"." => {}
            Test::Delete => {
                let parts = entry.start.split(|byte| *byte == b'/');
                let mut after_name = parts.skip_while(|part| matches!(*part, b"" | b"." | b".."));
                refuse_if(
                    after_name.any(|part| part == b".."),
                    "-delete under a path with `..` in it",
                )?;
                self.before = self.before.take().or_else(|| cx.stat(path, false).ok());
                let removed = if entry.kind == FileType::Directory {
                    cx.root.remove_dir(cx.path(path))
                } else {
                    cx.root.remove_file(cx.path(path))
                };
                return Ok(cx.check("cannot delete", path, removed).is_some());
            }
            Test::Run(words) => {
                let command: Vec<_> =
                    words.iter().map(|word| replace_all(word, b"{}", path)).collect();
                return Ok(cx.spawn(&command)? == 0);
            }
            Test::RunBeside(words) => {
                let last = last_part(path);
                let name = if last == b"/" { last.to_vec() } else { join(b".", last) };
                let start: [&[u8]; 4] =
                    [b"bash", b"-c", br#"cd -P -- "$0" && "$@""#, dir_name(path)];
                let words = words.iter().map(|word| replace_all(word, b"{}", &name));
                let command: Vec<_> = start.into_iter().map(Vec::from).chain(words).collect();
                return Ok(cx.spawn(&command)? == 0);
            }
            Test::Collect(batch) => {
                if self.waiting[*batch].1 + path.len() >= LINE_BYTES {
                    self.run_batch(*batch)?;
                }
                self.waiting[*batch].0.push(path.to_vec());
                self.waiting[*batch].1 += path.len() + 1;
            }
            _ => {
                return self
                    .stat(entry)
                    .map_or(Ok(false), |found| self.holds_for(test, entry, &found));
            }
        }
        Ok(true)
    }

    /// The tests that need the file's metadata.
    fn holds_for(&self, test: &Test<'_>, entry: &Entry<'_>, found: &Metadata) -> Result<bool> {
        Ok(match test {
            Test::Size { wanted, count, unit } => found.len().div_ceil(*unit).cmp(count) == *wanted,
            Test::Links(wanted, count) => found.nlink().cmp(count) == *wanted,
            Test::Age { clock, wanted, count, in_days } => {
                let (seconds, nanoseconds) = match clock {
                    b'a' => (found.atime(), found.atime_nsec()),
                    b'c' => (found.ctime(), found.ctime_nsec()),
                    _ => (found.mtime(), found.mtime_nsec()),
                };
                let age = (self.now - seconds as f64 - nanoseconds as f64 / 1e9)
                    / if *in_days { 86_400.0 } else { 60.0 };
                let upper = count + f64::from(u8::from(*in_days));
                match wanted {
                    // With days, GNU allows a second more.
                    Ordering::Less => age < *count + if *in_days { 1.0 / 86_400.0 } else { 0.0 },
                    Ordering::Greater => age > upper,
                    Ordering::Equal => age < upper && (age >= upper - 1.0),
                }
            }
            Test::Newer(time) => found.modified()? > *time,
            Test::Mode { how: b'-', bits } => found.mode() & bits == *bits,
            Test::Mode { how: b'/', bits } => found.mode() & bits != 0 || *bits == 0,
            Test::Mode { bits, .. } => found.mode() & 0o7777 == *bits,
            Test::Allows(bit) => {
                self.cx.stat(entry.path, true).is_ok_and(|found| found.mode() & bit != 0)
            }
            Test::Empty if found.is_dir() => {
                self.cx.list(entry.path).is_ok_and(|entries| entries.is_empty())
            }
            Test::Format(pieces) => pieces
                .iter()
                .try_for_each(|piece| self.print(piece, entry, found))
                .map(|()| true)?,
            _ => found.is_file() && found.len() == 0,
        })
    }

    fn print(&self, piece: &Piece, entry: &Entry<'_>, found: &Metadata) -> Result {
        let decimal = |value: u64| value.to_string().into_bytes();
        let text = match piece {
            Piece::Text(text) => text.clone(),
            Piece::Modified(conversion, letter) => {
                let layout = match letter {
                    b'@' => "%s.%N0".into(),
                    b'+' => "%F+%T.%N0".into(),
                    b'S' | b'T' => format!("%{}.%N0", char::from(*letter)),
                    _ => format!("%{}", char::from(*letter)),
                };
                conversion.text(
                    crate::time::format(self.cx, found.modified()?, &layout)?.as_bytes(),
                    false,
                )
            }
            Piece::Field(conversion, b'm') => {
                conversion.number(b'o', f64::from(found.mode() & 0o7777))
            }
            Piece::Field(conversion, b'd') => conversion.number(b'd', entry.depth as f64),
            Piece::Field(conversion, letter) => {
                let below = &entry.path[entry.start.len()..];
                let value = match letter {
                    b'p' => entry.path.to_vec(),
                    b'P' => below.strip_prefix(b"/").unwrap_or(below).to_vec(),
                    b'f' => last_part(entry.path).to_vec(),
                    b'h' => memchr::memrchr(b'/', trim_slashes(entry.path))
                        .map_or(b".".to_vec(), |slash| entry.path[..slash].to_vec()),
                    b'H' => entry.start.to_vec(),
                    b's' => decimal(found.len()),
                    b'y' => vec![type_letter(entry.kind)],
                    b'M' => mode_string(found.mode()).into_bytes(),
                    b'l' if entry.kind != FileType::Symlink => Vec::new(),
                    b'l' => self.cx.link_target(entry.path).unwrap_or_default(),
                    b'n' => decimal(found.nlink()),
                    b'i' => decimal(found.ino()),
                    b'k' => decimal(found.blocks().div_ceil(2)),
                    b'b' => decimal(found.blocks()),
                    b'U' => decimal(found.uid().into()),
                    b'G' => decimal(found.gid().into()),
                    _ => vec![*letter],
                };
                conversion.text(&value, false)
            }
        };
        Ok(self.cx.put(&text)?)
    }

    fn run_batch(&mut self, batch: usize) -> Result {
        let (paths, _) = std::mem::take(&mut self.waiting[batch]);
        if !paths.is_empty()
            && self.cx.spawn(&[self.settings.batches[batch], &paths].concat())? != 0
        {
            self.cx.status.set(1);
        }
        Ok(())
    }
}
