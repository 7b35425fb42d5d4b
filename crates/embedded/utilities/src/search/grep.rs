//! grep: its options, and which files it reads.

use runward_workspace::FileType;

use super::grep_scan::{Report, Scanner};
use crate::context::{Cx, Result, invalid, refuse, show};
use crate::glob::{Glob, GlobSyntax, any_matches, globs};
use crate::options::{Options, number};
use crate::paths::{base_name, identity, join};
use crate::pattern::{Dialect, Pattern, Syntax, Translated};
use crate::streams::{Input, chomp};

const OPTIONS: &str = "# E|extended-regexp F|fixed-strings G|basic-regexp P|perl-regexp e|regexp= f|file= i|y|ignore-case
    no-ignore-case v|invert-match w|word-regexp x|line-regexp c|count l|files-with-matches L|files-without-match
    m|max-count= o|only-matching q|quiet|silent s|no-messages b|byte-offset H|with-filename h|no-filename label=
    n|line-number Z|null z|null-data A|after-context= B|before-context= C|context= group-separator= no-group-separator
    a|text I binary-files= r|recursive R|dereference-recursive include= exclude= exclude-dir= color|colour?
    line-buffered U|binary";

struct Grep<'a> {
    cx: Cx<'a>,
    options: Options<'a>,
    scanner: Scanner<'a>,
    /// Each glob, and whether it includes.
    filters: Vec<(Glob, bool)>,
    excluded_dirs: Vec<Glob>,
    ancestors: Vec<(u64, u64)>,
    matched: bool,
}

pub fn grep(cx: Cx<'_>) -> Result {
    let mut options = Options::parse(cx, OPTIONS)?;
    if options.value("color").is_some_and(|when| matches!(when, b"always" | b"yes" | b"force")) {
        return refuse("--color=always");
    }
    let pattern = pattern(cx, &mut options)?;
    let both = options.last(&["C", "#"]).map(|(_, count)| number(count)).transpose()?;
    let (before, after) = (options.number("B")?.or(both), options.number("A")?.or(both));
    let report = match options.choice(&["l", "L"]) {
        _ if options.has("q") => Report::Nothing,
        "l" => Report::NameIfAny,
        "L" => Report::NameIfNone,
        _ if options.has("c") => Report::Count,
        _ => Report::Lines,
    };
    let filters = options.given.iter().filter(|(name, _)| matches!(*name, "include" | "exclude"));
    let syntax = GlobSyntax { unicode: cx.is_utf8(), ..GlobSyntax::default() };
    let filters =
        filters.map(|(name, glob)| (Glob::new(glob, syntax), *name == "include")).collect();
    let mut grep = Grep {
        cx,
        scanner: Scanner::new(&options, pattern, report, before, after)?,
        filters,
        excluded_dirs: globs(&options.values("exclude-dir"), cx.is_utf8()),
        ancestors: Vec::new(),
        matched: false,
        options,
    };
    grep.run()
}

fn pattern(cx: Cx<'_>, options: &mut Options<'_>) -> Result<Pattern> {
    let mut texts: Vec<Vec<u8>> = options.values("e").into_iter().map(<[u8]>::to_vec).collect();
    for name in options.values("f") {
        let text = Input::require(cx, name)?.all()?;
        texts.extend((!text.is_empty()).then(|| chomp(&text, b'\n').to_vec()));
    }
    if !options.has("e") && !options.has("f") {
        if options.operands.is_empty() {
            return invalid("no pattern given");
        }
        texts.push(options.operands.remove(0).to_vec());
    }
    let dialect = match (options.choice(&["E", "F", "G", "P"]), cx.name) {
        ("E", _) | ("", "egrep") => Dialect::Extended,
        ("F", _) | ("", "fgrep") => Dialect::Fixed,
        ("P", _) => Dialect::Perl,
        _ => Dialect::Basic,
    };
    let within_lines = !options.has("z");
    let ignore_case = options.choice(&["i", "no-ignore-case"]) == "i";
    let syntax = Syntax { ignore_case, within_lines, ..Syntax::new(dialect, cx.is_utf8()) };
    let (mut all, mut branches) = (Translated::default(), Vec::new());
    for text in texts.iter().flat_map(|text| text.split(|&byte| byte == b'\n')) {
        let one = syntax.translate(text, all.groups)?;
        all.groups += one.groups;
        all.backtracks |= one.backtracks;
        all.ambiguous |= one.ambiguous || !branches.is_empty();
        branches.push(one.text);
    }
    if dialect == Dialect::Perl && branches.len() > 1 {
        return invalid("the -P option only supports a single pattern");
    }
    let any = if branches.is_empty() { "[a&&b]".into() } else { branches.join("|") };
    all.text = match (options.has("x"), options.has("w")) {
        (true, _) if within_lines => format!("(?m:^)(?:{any})(?m:$)"),
        (true, _) => format!(r"\A(?:{any})\z"),
        (_, true) if all.backtracks => format!(r"(?<!\w)(?:{any})(?!\w)"),
        (_, true) => format!(r"\b{{start-half}}(?:{any})\b{{end-half}}"),
        _ => any,
    };
    Pattern::build(all, syntax)
}

impl Grep<'_> {
    fn run(&mut self) -> Result {
        let recursive = self.options.has("r") || self.options.has("R");
        if recursive && self.options.operands.is_empty() {
            self.directory(b"")?;
        } else {
            for name in self.options.inputs() {
                if recursive && name != b"-" && self.cx.is_dir(name) {
                    if !any_matches(&self.excluded_dirs, base_name(name))
                        && !any_matches(&self.excluded_dirs, name)
                    {
                        self.directory(name)?;
                    }
                } else if name == b"-" || self.is_wanted(&[name, base_name(name)]) {
                    self.file(name, self.options.operands.len() > 1)?;
                }
            }
        }
        if self.cx.status.get() == 0 && !self.matched {
            self.cx.status.set(1);
        }
        Ok(())
    }

    fn is_wanted(&self, names: &[&[u8]]) -> bool {
        let applies = |(glob, _): &&(Glob, bool)| names.iter().any(|name| glob.matches(name));
        match self.filters.iter().rev().find(applies) {
            Some((_, includes)) => *includes,
            None => self.filters.first().is_none_or(|(_, includes)| !includes),
        }
    }

    fn check<T>(&self, name: &[u8], result: std::io::Result<T>) -> Option<T> {
        if result.is_err() && self.options.has("s") {
            self.cx.status.set(2);
            return None;
        }
        self.cx.check("", name, result)
    }

    fn directory(&mut self, dir: &[u8]) -> Result {
        let here = identity(&self.cx.stat(&join(dir, b"."), true)?);
        if self.ancestors.contains(&here) {
            self.cx.warn(format_args!("{}: warning: recursive directory loop", show(dir)));
            return Ok(());
        }
        self.ancestors.push(here);
        for (name, kind) in self.check(dir, self.cx.list(dir)).unwrap_or_default() {
            let path = join(dir, &name);
            let followed = kind == FileType::Symlink && self.options.has("R");
            if kind == FileType::Directory || (followed && self.cx.is_dir(&path)) {
                if !any_matches(&self.excluded_dirs, &name) {
                    self.directory(&path)?;
                }
            } else if (kind == FileType::RegularFile || followed) && self.is_wanted(&[&name]) {
                self.file(&path, true)?;
            }
        }
        self.ancestors.pop();
        Ok(())
    }

    fn file(&mut self, name: &[u8], one_of_many: bool) -> Result {
        let opened = Input::open(self.cx, name);
        let is_directory =
            opened.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::IsADirectory);
        let mut input = match self.check(name, opened) {
            Some(input) => input,
            None if is_directory => Input::open(self.cx, b"/dev/null")?,
            None => return Ok(()),
        };
        let label = if name == b"-" {
            self.options.value("label").unwrap_or(b"(standard input)")
        } else {
            name
        };
        let labelled = self.options.last(&["H", "h"]).map_or(one_of_many, |(flag, _)| flag == "H");
        self.matched |= self.scanner.scan(self.cx, &mut input, label, labelled)?;
        Ok(())
    }
}
