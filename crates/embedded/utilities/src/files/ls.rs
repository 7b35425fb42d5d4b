//! ls, as it prints into a pipe.

use std::io::ErrorKind::NotFound;
use std::time::{Duration, SystemTime};

use runward_workspace::{FileType, Metadata, MetadataExt};

use super::mode::mode_string;
use super::stat::owner;
use crate::context::{Cx, Result, refuse, show};
use crate::glob::{Glob, any_matches, globs};
use crate::options::Options;
use crate::paths::{join, trim_slashes};
use crate::streams::require_no_device;
use crate::text::sort_order::versions;

const OPTIONS: &str = "1 l g o n|numeric-uid-gid G|no-group a|all A|almost-all d|directory R|recursive r|reverse t S U v X F|classify p
    h|human-readable i|inode L|dereference I|ignore= color? group-directories-first time-style= full-time m sort=";
/// Older than this, a date shows its year in place of its time.
const HALF_A_YEAR: Duration = Duration::from_secs(31_556_952 / 2);

struct Entry {
    name: Vec<u8>,
    path: Vec<u8>,
    found: Metadata,
}

struct Listing<'a> {
    cx: Cx<'a>,
    options: Options<'a>,
    /// For other names, and for hidden ones, whose dot no wildcard matches.
    ignored: [Vec<Glob>; 2],
    long: bool,
    started: bool,
}

pub fn ls(cx: Cx<'_>) -> Result {
    let mut options = Options::parse(cx, OPTIONS)?;
    for (name, key) in options.given.iter_mut().filter(|(name, _)| *name == "sort") {
        *name = match *key {
            b"time" => "t",
            b"size" => "S",
            b"none" => "U",
            b"version" => "v",
            b"extension" => "X",
            other => return refuse(format!("--sort={}", show(other))),
        };
    }
    if options.has("m") && options.last(&["1", "l", "g", "o", "n", "i", "full-time"]).is_some() {
        return refuse("-m with another format");
    }
    options.require_no_color(b"none")?;
    let long = options.last(&["l", "g", "o", "n", "full-time"]).is_some();
    let names =
        if options.operands.is_empty() { vec![&b"."[..]] } else { options.operands.clone() };
    names.iter().try_for_each(|name| require_no_device(cx, name))?;
    let enters_links = !(long || options.has("d") || options.choice(&["F", "p"]) == "F");
    let has_dot = |glob: &&[u8]| glob.starts_with(b".") || glob.starts_with(br"\.");
    let (dotted, plain): (Vec<_>, _) = options.values("I").into_iter().partition(has_dot);
    let ignored = [plain, dotted].map(|texts| globs(&texts, cx.is_utf8()));
    let mut listing = Listing { cx, ignored, long, started: false, options };
    let entry = |name: &&[u8]| {
        let follows = listing.options.has("L") || (enters_links && cx.is_dir(name));
        let found = cx.check("cannot access", name, cx.stat(name, follows))?;
        Some(Entry { name: name.to_vec(), path: name.to_vec(), found })
    };
    let mut entries: Vec<_> = names.iter().filter_map(entry).collect();
    listing.sort(&mut entries);
    let enters = !listing.options.has("d");
    listing.print(&entries, |entry| !(enters && entry.found.is_dir()))?;
    for dir in entries.iter().filter(|entry| enters && entry.found.is_dir()) {
        listing.directory(&dir.path, names.len() > 1 || listing.options.has("R"))?;
    }
    Ok(())
}

/// Rounded up, with one decimal below ten.
pub fn human(bytes: u64) -> String {
    let (mut value, mut unit) = (bytes as f64, "");
    for larger in ["K", "M", "G", "T", "P", "E"] {
        if value.ceil() >= 1024.0 {
            (value, unit) = (value / 1024.0, larger);
        }
    }
    let tenths = (value * 10.0).ceil() / 10.0;
    if tenths < 10.0 && !unit.is_empty() {
        format!("{tenths:.1}{unit}")
    } else {
        format!("{}{unit}", value.ceil())
    }
}

impl Listing<'_> {
    fn sort(&self, entries: &mut [Entry]) {
        let order = self.options.choice(&["t", "S", "U", "v", "X"]);
        if order == "U" {
            return;
        }
        let extension = |entry: &Entry| {
            memchr::memrchr(b'.', &entry.name).map(|dot| entry.name[dot..].to_vec())
        };
        entries.sort_by(|left, right| {
            let first = match order {
                "t" => right.found.modified().ok().cmp(&left.found.modified().ok()),
                "S" => right.found.len().cmp(&left.found.len()),
                "v" => versions(&left.name, &right.name),
                "X" => extension(left).cmp(&extension(right)),
                _ => std::cmp::Ordering::Equal,
            };
            first.then_with(|| left.name.cmp(&right.name))
        });
        if self.options.has("r") {
            entries.reverse();
        }
        if self.options.has("group-directories-first") {
            entries.sort_by_cached_key(|entry| !self.cx.is_dir(&entry.path));
        }
    }

    fn directory(&mut self, dir: &[u8], titled: bool) -> Result {
        let cx = self.cx;
        let Some(listed) = cx.check("cannot open directory", dir, cx.list(dir)) else {
            return Ok(());
        };
        if titled {
            cx.put(&[if self.started { &b"\n"[..] } else { b"" }, dir, b":\n"].concat())?;
        }
        self.started = true;
        let hidden = self.options.choice(&["a", "A"]);
        let dots = [b".".to_vec(), b"..".to_vec()].into_iter().filter(|_| hidden == "a");
        let names = dots.chain(listed.into_iter().map(|(name, _)| name));
        let names = names.filter(|name| {
            let is_dotted = name.starts_with(b".");
            !(hidden.is_empty() && is_dotted
                || any_matches(&self.ignored[usize::from(is_dotted)], name))
        });
        let (mut entries, follows) = (Vec::new(), self.options.has("L"));
        for name in names {
            let path = join(trim_slashes(dir), &name);
            match cx.stat(&path, follows) {
                Ok(found) => entries.push(Entry { found, name, path }),
                Err(error) if error.kind() == NotFound && !follows => {}
                // GNU shows what it can of such an entry, and question marks for the rest.
                Err(_) => return refuse(format!("listing the unreadable {}", show(&path))),
            }
        }
        self.sort(&mut entries);
        if self.long {
            let bytes = entries.iter().map(|entry| entry.found.blocks() * 512).sum::<u64>();
            let blocks = bytes.div_ceil(1024).to_string();
            writeln!(cx, "total {}", if self.options.has("h") { human(bytes) } else { blocks })?;
        }
        self.print(&entries, |_| true)?;
        for entry in &entries {
            if self.options.has("R")
                && entry.found.is_dir()
                && !matches!(&entry.name[..], b"." | b"..")
            {
                cx.refuse_loop(&entry.path)?;
                self.directory(&entry.path, true)?;
            }
        }
        Ok(())
    }

    /// The columns before the name, each with whether it is aligned to the left.
    fn cells(&self, found: &Metadata) -> Result<Vec<(String, bool)>> {
        let options = &self.options;
        let mut cells = Vec::from_iter(options.has("i").then(|| (found.ino().to_string(), false)));
        if !self.long {
            return Ok(cells);
        }
        let name =
            |id: u32| if options.has("n") { (id.to_string(), false) } else { (owner(id), id == 0) };
        cells.extend([(mode_string(found.mode()), true), (found.nlink().to_string(), false)]);
        cells.extend((!options.has("g")).then(|| name(found.uid())));
        cells.extend((!options.has("o") && !options.has("G")).then(|| name(found.gid())));
        let size = if options.has("h") { human(found.len()) } else { found.len().to_string() };
        cells.push((size, false));
        let time = found.modified()?;
        let layout = match options.last(&["time-style", "full-time"]) {
            None if SystemTime::now().duration_since(time).is_ok_and(|age| age < HALF_A_YEAR) => {
                "%b %e %R".into()
            }
            None => "%b %e  %Y".into(),
            Some(("full-time", _) | (_, b"full-iso")) => crate::time::FULL.into(),
            Some((_, b"long-iso")) => "%F %R".into(),
            Some((_, [b'+', layout @ ..])) if !layout.contains(&b'\n') => show(layout),
            Some((_, style)) => return refuse(format!("the time style {}", show(style))),
        };
        cells.push((crate::time::format(self.cx, time, &layout)?, true));
        Ok(cells)
    }

    fn mark(&self, found: &Metadata) -> &'static [u8] {
        match (self.options.choice(&["F", "p"]), FileType::of(found)) {
            ("F" | "p", FileType::Directory) => b"/",
            ("F", FileType::Symlink) => b"@",
            ("F", FileType::Fifo) => b"|",
            ("F", FileType::Socket) => b"=",
            ("F", _) if found.mode() & 0o111 != 0 => b"*",
            _ => b"",
        }
    }

    fn print_with_commas<'e>(&mut self, entries: impl Iterator<Item = &'e Entry>) -> Result {
        let width = self.cx.env.get("COLUMNS").and_then(|text| text.parse().ok()).unwrap_or(80);
        let (width, mut column) = (if width == 0 { usize::MAX } else { width }, 0);
        for entry in entries {
            let name = [&entry.name[..], self.mark(&entry.found)].concat();
            if column > 0 {
                let fits = column + name.len() + 2 < width;
                self.cx.put(if fits { b", " } else { b",\n" })?;
                column = if fits { column + 2 } else { 0 };
            }
            self.cx.put(&name)?;
            (column, self.started) = (column + name.len(), true);
        }
        Ok(self.cx.put(if column > 0 { b"\n" } else { b"" })?)
    }

    /// Entries that are not shown still widen the columns, as in GNU.
    fn print(&mut self, entries: &[Entry], is_shown: impl Fn(&Entry) -> bool) -> Result {
        if self.options.has("m") {
            return self.print_with_commas(entries.iter().filter(|entry| is_shown(entry)));
        }
        let cx = self.cx;
        let rows =
            entries.iter().map(|entry| self.cells(&entry.found)).collect::<Result<Vec<_>>>()?;
        let mut widths: Vec<_> = (0..rows.first().map_or(0, Vec::len))
            .map(|at| rows.iter().map(|row| row[at].0.len()).max().unwrap_or(0))
            .collect();
        // The time, which comes last, is not padded.
        if let Some(last) = widths.last_mut().filter(|_| self.long) {
            *last = 0;
        }
        for (entry, row) in entries.iter().zip(&rows).filter(|(entry, _)| is_shown(entry)) {
            self.started = true;
            for ((cell, left), width) in row.iter().zip(&widths) {
                if *left { write!(cx, "{cell:width$} ") } else { write!(cx, "{cell:>width$} ") }?;
            }
            cx.put(&entry.name)?;
            let mut mark = self.mark(&entry.found);
            if self.long && entry.found.is_symlink() {
                cx.put(&[b" -> ", &cx.link_target(&entry.path)?[..]].concat())?;
                let classifies = self.options.choice(&["F", "p"]) == "F";
                let target = cx.stat(&entry.path, true).ok().filter(|_| classifies);
                mark = target.map_or(b"", |target| self.mark(&target));
            }
            cx.put_line(mark, b'\n')?;
        }
        Ok(())
    }
}
