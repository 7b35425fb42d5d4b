//! grep: its options, and which files it reads.

use std::io;

use runward_workspace::FileType;

use super::grep_scan::{Patterns, Report, Scanner};
use crate::context::{Cx, Result, Stop, invalid, invalid_if, refuse_if, show};
use crate::glob::{Glob, GlobSyntax, any_matches, excludes, globs};
use crate::options::{Options, number};
use crate::paths::{identity, join, trim_slashes, with_one_slash};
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
    /// The file that lines are printed to, which is not searched.
    output: Option<(u64, u64)>,
}

pub fn grep(cx: Cx<'_>) -> Result {
    let mut options = Options::parse(cx, OPTIONS)?;
    options.require_no_color(b"")?;
    options.at_most_one(&["E", "F", "G", "P"])?;
    let both = options.last(&["C", "#"]).map(|(_, count)| number(count)).transpose()?;
    let (before, after) = (options.number("B")?.or(both), options.number("A")?.or(both));
    let report = match options.choice(&["l", "L"]) {
        _ if options.has("q") => Report::Nothing,
        "l" => Report::NameIfAny,
        "L" => Report::NameIfNone,
        _ if options.has("c") => Report::Count,
        _ => Report::Lines,
    };
    let patterns = patterns(cx, &mut options, report)?;
    let filters = options.given.iter().filter(|(name, _)| matches!(*name, "include" | "exclude"));
    let syntax = GlobSyntax { unicode: cx.is_utf8(), ..GlobSyntax::default() };
    let filters =
        filters.map(|(name, glob)| (Glob::new(glob, syntax), *name == "include")).collect();
    let excluded_dirs: Vec<_> =
        options.values("exclude-dir").into_iter().map(trim_slashes).collect();
    let may_chase = report == Report::Lines && options.number("m")? != Some(1_i64);
    let mut grep = Grep {
        cx,
        scanner: Scanner::new(&options, patterns, report, before, after)?,
        filters,
        excluded_dirs: globs(&excluded_dirs, cx.is_utf8()),
        ancestors: Vec::new(),
        matched: false,
        output: cx.stdout_file().filter(|_| may_chase),
        options,
    };
    grep.run()
}

fn patterns(cx: Cx<'_>, options: &mut Options<'_>, report: Report) -> Result<Patterns> {
    let mut texts: Vec<Vec<u8>> = options.values("e").into_iter().map(<[u8]>::to_vec).collect();
    for name in options.values("f") {
        let text = Input::require(cx, name)?.all()?;
        texts.extend((!text.is_empty()).then(|| chomp(&text, b'\n').to_vec()));
    }
    if !options.has("e") && !options.has("f") {
        invalid_if(options.operands.is_empty(), "no pattern given")?;
        texts.push(options.operands.remove(0).to_vec());
    }
    // Where no line can be selected, GNU opens no file and prints no count.
    let is_hopeless = match (options.has("v"), options.last(&["w", "x"])) {
        (false, _) => texts.is_empty(),
        (true, whole) => whole.is_none() && !texts.is_empty() && texts.iter().all(Vec::is_empty),
    };
    let most = options.number::<i64>("m")?;
    refuse_if(most.is_some_and(i64::is_negative) && options.has("v"), "-v with a negative -m")?;
    if (most == Some(0) || is_hopeless) && report != Report::NameIfNone {
        return Err(Stop::Exit(1));
    }
    let dialect = match (options.choice(&["E", "F", "G", "P"]), cx.name) {
        ("F" | "G" | "P", "egrep") | ("E" | "G" | "P", "fgrep") => invalid("conflicting matchers")?,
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
        let finds_match = options.has("o") || options.has("w");
        refuse_if(
            one.has_leading_brace && finds_match,
            "-o or -w with an unescaped { at the start",
        )?;
        all.groups += one.groups;
        all.backtracks |= one.backtracks;
        all.has_inner_anchor |= one.has_inner_anchor;
        all.ambiguous |= one.ambiguous || !branches.is_empty();
        branches.push(one.text);
    }
    if dialect == Dialect::Perl && branches.iter().any(|branch| *branch != branches[0]) {
        return invalid("the -P option only supports a single pattern");
    }
    let any = if branches.is_empty() { "[a&&b]".into() } else { branches.join("|") };
    let is_posix = matches!(dialect, Dialect::Basic | Dialect::Extended);
    let unbounded = (is_posix && options.has("o") && options.has("w"))
        .then(|| Pattern::build(Translated { text: any.clone(), ..all }, syntax))
        .transpose()?;
    all.text = match (options.has("x"), options.has("w")) {
        (true, _) if within_lines => format!("(?m:^)(?:{any})(?m:$)"),
        (true, _) => format!(r"\A(?:{any})\z"),
        (_, true) if dialect == Dialect::Perl => format!("(?<![[:word:]])(?:{any})(?![[:word:]])"),
        (_, true) if all.backtracks => format!(r"(?<!\w)(?:{any})(?!\w)"),
        (_, true) => format!(r"\b{{start-half}}(?:{any})\b{{end-half}}"),
        _ => any,
    };
    let pattern = Pattern::build(all, syntax)?;
    refuse_if(["o", "w", "x"].iter().all(|flag| options.has(flag)), "-o, -w and -x together")?;
    if options.has("w")
        && is_posix
        && (branches.len() > 1 || branches.iter().any(|branch| branch.contains(['*', '?', '|'])))
    {
        refuse_if(pattern.is_match(b"")?, "-w with a pattern that can match nothing")?;
    }
    Ok(Patterns { pattern, unbounded })
}

impl Grep<'_> {
    fn run(&mut self) -> Result {
        let recursive = self.options.has("r") || self.options.has("R");
        if recursive && self.options.operands.is_empty() {
            self.directory(b"")?;
        } else {
            for name in self.options.inputs() {
                let is_dir = name != b"-" && self.cx.is_dir(name);
                if is_dir && excludes(&self.excluded_dirs, with_one_slash(name)) {
                    continue;
                } else if is_dir && recursive {
                    self.directory(with_one_slash(name))?;
                } else if name == b"-"
                    || is_dir
                    || self.is_wanted(name)
                    || self.cx.stat(name, true).is_err()
                {
                    self.file(name, self.options.operands.len() > 1)?;
                }
            }
        }
        if self.cx.status.get() == 0 && !self.matched {
            self.cx.status.set(1);
        }
        Ok(())
    }

    fn is_wanted(&self, name: &[u8]) -> bool {
        let applies = |(glob, _): &&(Glob, bool)| excludes(std::slice::from_ref(glob), name);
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
            let followed =
                matches!(kind, FileType::Symlink | FileType::Fifo) && self.options.has("R");
            if kind == FileType::Directory || (followed && self.cx.is_dir(&path)) {
                if !any_matches(&self.excluded_dirs, &name) {
                    self.directory(&path)?;
                }
            } else if (kind == FileType::RegularFile || followed) && self.is_wanted(&name) {
                let is_special =
                    followed && self.cx.stat(&path, true).is_ok_and(|it| !it.is_file());
                refuse_if(is_special || path == b"-", "-R on a pipe, or -r on a file named -")?;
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
        if self.output.is_some() && input.metadata().as_ref().map(identity) == self.output {
            self.check::<()>(name, Err(io::Error::other("input file is also the output")));
            return Ok(());
        }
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
