//! diff: its options, and which files it compares.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use super::{edits, hunks, sides};
use crate::context::{Cx, Result, invalid, invalid_if, refuse, refuse_if};
use crate::files::stat::kind;
use crate::format::{escaped, quoted_if_special, replace_all};
use crate::glob::{Glob, any_matches, globs};
use crate::options::{Options, number};
use crate::paths::{base_name, identity, join};
use crate::streams::{Input, is_device};

const OPTIONS: &str = "u U= unified? q|brief s|report-identical-files r|recursive N|new-file a|text i|ignore-case
    w|ignore-all-space b|ignore-space-change Z|ignore-trailing-space B|ignore-blank-lines strip-trailing-cr x|exclude= L|label= color? normal
    y|side-by-side W|width= suppress-common-lines";
/// A NUL this early makes a file binary.
const SNIFFED_BYTES: usize = 4096;

struct Diff<'a> {
    cx: Cx<'a>,
    options: Options<'a>,
    /// Lines of context, in the unified format.
    context: Option<usize>,
    width: u16,
    excluded: Vec<Glob>,
}

pub fn diff(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, OPTIONS)?;
    let [old, new] = options.operands[..] else { return invalid("two operands are needed") };
    let counts = options.given.iter().filter(|(name, _)| matches!(*name, "u" | "U" | "unified"));
    let counts = counts.map(|(name, text)| match (*name, *text) {
        ("U", b"") => Ok(0),
        (_, b"") => Ok(3),
        _ => number(text),
    });
    let context = counts.collect::<Result<Vec<usize>>>()?.into_iter().max();
    options.require_no_color(b"")?;
    options.at_most_one(&["W"])?;
    let is_other = context.is_some() || options.has("y");
    invalid_if(options.has("normal") && is_other, "conflicting output style options")?;
    invalid_if(options.values("L").len() > 2, "too many file label options")?;
    refuse_if(options.has("L") && (cx.is_dir(old) || cx.is_dir(new)), "labels with a directory")?;
    refuse_if(old == b"-" && new == b"-", "standard input as both files")?;
    let width = options.number("W")?.map_or(130, std::num::NonZeroU16::get);
    refuse_if(options.has("B") && context.is_some(), "-B in the unified format")?;
    let mixes_formats = context.is_some() || options.last(&["B", "s"]).is_some();
    if options.has("y") && (mixes_formats || cx.is_dir(old) || cx.is_dir(new)) {
        return refuse("-y with directories, -u, -B or -s");
    }
    let diff =
        Diff { cx, context, width, excluded: globs(&options.values("x"), cx.is_utf8()), options };
    let dangles = |name| cx.stat(name, false).is_ok() && cx.stat(name, true).is_err();
    refuse_if(diff.options.has("N") && (dangles(old) || dangles(new)), "-N with a broken link")?;
    let is_mixed = cx.is_dir(old) != cx.is_dir(new) && !diff.is_absent(old) && !diff.is_absent(new);
    refuse_if(is_mixed && diff.options.has("N"), "-N with a file and a directory")?;
    match (cx.is_dir(old), cx.is_dir(new)) {
        (true, true) => diff.directories([old, new]),
        (true, false) if !diff.is_absent(new) => {
            diff.files([&join(old, base_name(new)), new], false)
        }
        (false, true) if !diff.is_absent(old) => {
            diff.files([old, &join(new, base_name(old))], false)
        }
        (false, false) => diff.files([old, new], false),
        _ => diff.directories([old, new]),
    }
}

/// In double quotes if it holds anything that `patch` could misread.
fn quoted(name: &[u8]) -> Vec<u8> {
    if name.iter().all(|byte| (b'!'..=0x7f).contains(byte) && !b"\"\\".contains(byte)) {
        return name.to_vec();
    }
    let spell = |&byte: &u8| match byte {
        b'"' | b'\\' => byte.escape_ascii().to_string(),
        b' '..=0x7f => char::from(byte).into(),
        _ => escaped(&[byte]),
    };
    format!("\"{}\"", name.iter().map(spell).collect::<String>()).into_bytes()
}

impl Diff<'_> {
    fn is_absent(&self, name: &[u8]) -> bool {
        self.options.has("N")
            && name != b"-"
            && !is_device(name)
            && self.cx.stat(name, false).is_err_and(|it| it.kind() == std::io::ErrorKind::NotFound)
    }

    fn say(&self, words: &[&[u8]]) -> Result {
        Ok(self.cx.put_line(&words.concat(), b'\n')?)
    }

    fn differ(&self) {
        self.cx.status.set(self.cx.status.get().max(1));
    }

    fn directories(&self, dirs: [&[u8]; 2]) -> Result {
        let cx = self.cx;
        dirs.iter().try_for_each(|dir| cx.refuse_loop(dir))?;
        let [old, new] = dirs.map(|dir| cx.stat(dir, true).ok().as_ref().map(identity));
        if old == new {
            return Ok(());
        }
        let listed = dirs.map(|dir| {
            let entries = if self.is_absent(dir) { None } else { cx.check("", dir, cx.list(dir)) };
            entries.into_iter().flatten().map(|(name, _)| name).collect::<BTreeSet<_>>()
        });
        for name in listed[0].union(&listed[1]).filter(|name| !any_matches(&self.excluded, name)) {
            let [old, new] = dirs.map(|dir| join(dir, name));
            let found = [&old, &new].map(|path| cx.stat(path, true).ok());
            // Opening a pipe would wait for a writer.
            let is_special = found.iter().flatten().any(|it| !it.is_file() && !it.is_dir());
            if let Some(lacking) = listed.iter().position(|names| !names.contains(name))
                && (is_special || !self.options.has("N"))
            {
                self.differ();
                self.say(&[b"Only in ", dirs[1 - lacking], b": ", name])?;
                continue;
            }
            let kinds = found.each_ref().map(|it| it.as_ref().map_or("", kind).as_bytes());
            let is_tree = |path: &[u8]| cx.is_dir(path) || self.is_absent(path);
            let is_broken = |path: &&Vec<u8>| cx.stat(path, true).is_err() && !self.is_absent(path);
            if let Some(path) = [&old, &new].into_iter().find(is_broken) {
                cx.check("", path, cx.stat(path, true));
            } else if !is_special && !cx.is_dir(&old) && !cx.is_dir(&new) {
                self.files([&old, &new], true)?;
            } else if !is_tree(&old) || !is_tree(&new) {
                self.differ();
                let [old, new] = [(old, kinds[0]), (new, kinds[1])]
                    .map(|(path, kind)| [&path, kind].join(&b" is a "[..]));
                self.say(&[b"File ", &old, b" while file ", &new])?;
            } else if self.options.has("r") {
                self.directories([&old, &new])?;
            } else {
                self.say(&[b"Common subdirectories: ", &old, b" and ", &new])?;
            }
        }
        Ok(())
    }

    fn read(&self, name: &[u8], other: &[u8]) -> Option<Vec<u8>> {
        if self.is_absent(name) && !self.is_absent(other) {
            return Some(Vec::new());
        }
        self.cx.check("", name, Input::open(self.cx, name).and_then(|mut input| input.all()))
    }

    /// What is left of a line for comparing.
    fn essence<'t>(&self, line: &'t [u8], spacing: &str, fold: bool) -> Cow<'t, [u8]> {
        let is_space = |byte: &u8| matches!(byte, 9..=13 | b' ');
        let words = || line.split(is_space).filter(|word| !word.is_empty()).collect::<Vec<_>>();
        let trimmed = || &line[..line.iter().rposition(|it| !is_space(it)).map_or(0, |at| at + 1)];
        let text: Cow<'_, [u8]> = match spacing {
            "w" => words().concat().into(),
            "b" if trimmed().first().is_some_and(is_space) => {
                [&b" "[..], &words().join(&b' ')].concat().into()
            }
            "b" => words().join(&b' ').into(),
            "Z" => trimmed().into(),
            _ => line.into(),
        };
        if fold { text.to_ascii_lowercase().into() } else { text }
    }

    fn files(&self, names: [&[u8]; 2], in_tree: bool) -> Result {
        let (cx, options) = (self.cx, &self.options);
        let (Some(old), Some(new)) = (self.read(names[0], names[1]), self.read(names[1], names[0]))
        else {
            return Ok(());
        };
        let mut texts = [old, new];
        let labels = options.values("L");
        let [old_name, new_name] =
            [0, 1].map(|side| labels.get(side).copied().unwrap_or(names[side]));
        let binary = !options.has("a")
            && texts.iter().any(|text| text[..text.len().min(SNIFFED_BYTES)].contains(&0));
        if options.has("strip-trailing-cr") && !binary {
            texts = texts.map(|text| replace_all(&text, b"\r\n", b"\n"));
        }
        let lines = texts
            .each_ref()
            .map(|text| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
        let (spacing, fold) = (
            ["w", "b", "Z"].into_iter().find(|flag| options.has(flag)).unwrap_or(""),
            options.has("i"),
        );
        let is_exact =
            binary || (options.has("q") && spacing.is_empty() && !fold && !options.has("B"));
        let mut changes = Vec::new();
        if !is_exact {
            let keys = lines.each_ref().map(|file| {
                file.iter().map(|line| self.essence(line, spacing, fold)).collect::<Vec<_>>()
            });
            changes = edits::changes(&lines, &keys, self.context.unwrap_or(0));
            let is_blank = |change: &edits::Change| {
                (0..2).all(|side| {
                    keys[side][change[side].clone()].iter().all(|key| matches!(**key, [] | [b'\n']))
                })
            };
            changes.retain(|change| !(options.has("B") && is_blank(change)));
        }
        if options.has("y") && !binary && !options.has("q") {
            if !changes.is_empty() {
                self.differ();
            }

            let with_common = !options.has("suppress-common-lines");
            return sides::print(cx, [&lines[0], &lines[1]], &changes, self.width, with_common);
        }
        if if is_exact { texts[0] == texts[1] } else { changes.is_empty() } {
            return if options.has("s") {
                self.say(&[b"Files ", old_name, b" and ", new_name, b" are identical"])
            } else {
                Ok(())
            };
        }
        self.differ();
        if options.has("q") || binary {
            let start: &[u8] = if options.has("q") { b"Files " } else { b"Binary files " };
            return self.say(&[start, old_name, b" and ", new_name, b" differ"]);
        }
        let header = |side: usize| self.header(names[side], labels.get(side));
        let headers = if self.context.is_some() { Some([header(0)?, header(1)?]) } else { None };
        if in_tree {
            let flags = cx.args.iter().filter(|arg| {
                !options.operands.iter().any(|operand| std::ptr::eq(*operand, arg.as_slice()))
            });
            let flags = flags.map(|flag| quoted_if_special(flag));
            self.say(&[b"diff ", &flags.chain(names.map(quoted)).collect::<Vec<_>>().join(&b' ')])?;
        }
        let Some((context, [old, new])) = self.context.zip(headers) else {
            return hunks::normal(cx, [&lines[0], &lines[1]], &changes);
        };
        self.say(&[b"--- ", &old, b"\n+++ ", &new])?;
        hunks::unified(cx, [&lines[0], &lines[1]], &changes, context)
    }

    fn header(&self, name: &[u8], label: Option<&&[u8]>) -> Result<Vec<u8>> {
        if let Some(label) = label {
            return Ok(label.to_vec());
        }
        let fallback = if self.is_absent(name) { UNIX_EPOCH } else { SystemTime::now() };
        let time = self.cx.stat(name, true).and_then(|found| found.modified()).unwrap_or(fallback);
        Ok([quoted(name), crate::time::format(self.cx, time, crate::time::FULL)?.into_bytes()]
            .join(&b'\t'))
    }
}
