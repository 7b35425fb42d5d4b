//! find: reading the expression.

use std::cmp::Ordering;
use std::time::SystemTime;

use crate::context::{Cx, Result, Stop, invalid, invalid_if, refuse, refuse_if, show};
use crate::files::mode::ModeChange;
use crate::format::{Conversion, unescape};
use crate::glob::{Glob, GlobSyntax};
use crate::options::number;
use crate::pattern::{Dialect, Pattern, Syntax};

const DEEPEST_NESTING: usize = 200;
const CLASSES: &str = "alnum alpha blank cntrl digit graph lower print punct space upper xdigit";

pub enum Test<'a> {
    All(Vec<Test<'a>>),
    Any(Vec<Test<'a>>),
    Not(Box<Test<'a>>),
    Always(bool),
    Name(Glob),
    Path(Glob),
    Regex(Pattern),
    Type(&'a [u8]),
    TargetType(&'a [u8]),
    Size {
        wanted: Ordering,
        count: u64,
        unit: u64,
    },
    /// `clock` is `m`, `a` or `c`.
    Age {
        clock: u8,
        wanted: Ordering,
        count: f64,
        in_days: bool,
    },
    Newer(SystemTime),
    Links(Ordering, u64),
    Mode {
        how: u8,
        bits: u32,
    },
    Allows(u32),
    Empty,
    Prune,
    Quit,
    Delete,
    Print(u8),
    Format(Vec<Piece>),
    Run(&'a [Vec<u8>]),
    RunBeside(&'a [Vec<u8>]),
    /// An index into `batches`.
    Collect(usize),
}

pub enum Piece {
    Text(Vec<u8>),
    Field(Conversion, u8),
    Modified(Conversion, u8),
}

pub struct Parser<'a> {
    cx: Cx<'a>,
    rest: &'a [Vec<u8>],
    dialect: Option<Dialect>,
    nesting: usize,
    /// The tests and actions so far.
    seen: Vec<String>,
    /// Whether links that are named on the command line are followed.
    pub follows: bool,
    pub depths: (usize, usize),
    pub contents_first: bool,
    pub batches: Vec<&'a [Vec<u8>]>,
}

impl<'a> Parser<'a> {
    pub fn new(cx: Cx<'a>, rest: &'a [Vec<u8>], follows: bool) -> Self {
        Self {
            cx,
            rest,
            dialect: None,
            nesting: 0,
            seen: Vec::new(),
            follows,
            depths: (0, usize::MAX),
            contents_first: false,
            batches: Vec::new(),
        }
    }

    pub fn expression(&mut self) -> Result<Test<'a>> {
        let test = if self.rest.is_empty() { Test::Always(true) } else { self.any()? };
        invalid_if(!self.rest.is_empty(), "invalid expression; you have too many ')'")?;
        let has = |words: &[&str]| self.seen.iter().any(|word| words.contains(&word.as_str()));
        let deletes_pruned = has(&["-delete"]) && has(&["-prune"]) && !has(&["-depth"]);
        invalid_if(deletes_pruned, "-delete turns on -depth, with which -prune does nothing")?;
        self.contents_first = has(&["-depth", "-delete"]);
        let has_action = has(&["-print", "-print0", "-printf", "-exec", "-execdir", "-delete"]);
        Ok(if has_action { test } else { Test::All(vec![test, Test::Print(b'\n')]) })
    }

    fn has_relative_path(&self) -> bool {
        // One from Windows starts with the host's directories, which name nothing here.
        let path = self.cx.env.get("PATH").filter(|path| !path.contains('\\'));
        path.is_some_and(|path| path.split(':').any(|directory| !directory.starts_with('/')))
    }

    fn at(&self, words: &[&str]) -> bool {
        self.rest.first().is_some_and(|next| words.iter().any(|word| word.as_bytes() == next))
    }

    fn eat(&mut self, words: &[&str]) -> bool {
        self.at(words) && self.rest.split_off_first().is_some()
    }

    fn word(&mut self) -> Result<&'a [u8]> {
        self.rest
            .split_off_first()
            .map_or_else(|| invalid("missing argument"), |word| Ok(word.as_slice()))
    }

    fn any(&mut self) -> Result<Test<'a>> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.eat(&["-o", "-or"]) {
            let mut all = vec![self.primary()?];
            while !self.rest.is_empty() && !self.at(&["-o", "-or", ")"]) {
                self.eat(&["-a", "-and"]);
                all.push(self.primary()?);
            }
            branches.push(Test::All(all));
        }
        Ok(Test::Any(branches))
    }

    fn comparison(&mut self) -> Result<(Ordering, &'a [u8])> {
        Ok(match self.word()? {
            [b'+', rest @ ..] => (Ordering::Greater, rest),
            [b'-', rest @ ..] => (Ordering::Less, rest),
            word => (Ordering::Equal, word),
        })
    }

    fn primary(&mut self) -> Result<Test<'a>> {
        self.nesting += 1;
        if self.nesting > DEEPEST_NESTING {
            return refuse(format!("an expression nested more than {DEEPEST_NESTING} deep"));
        }
        let (cx, word) = (self.cx, show(self.word()?));
        let ignore_case = word.starts_with("-i");
        let wildcards =
            GlobSyntax { unicode: cx.is_utf8(), ignores_case: ignore_case, has_groups: false };
        self.seen.push(word.to_string());
        let test = match &*word {
            "(" => {
                let inner = self.any()?;
                invalid_if(!self.eat(&[")"]), "invalid expression; expected ')'")?;
                inner
            }
            "!" | "-not" => Test::Not(Box::new(self.primary()?)),
            "-maxdepth" | "-mindepth" => {
                let text = self.word()?;
                invalid_if(!text.iter().all(u8::is_ascii_digit), "a depth must be digits")?;
                let depth = number(text)?;
                *(if word == "-mindepth" { &mut self.depths.0 } else { &mut self.depths.1 }) =
                    depth;
                Test::Always(true)
            }
            "-regextype" => {
                self.dialect = Some(match self.word()? {
                    b"posix-extended" | b"egrep" | b"posix-egrep" => Dialect::Extended,
                    b"posix-basic" | b"grep" | b"sed" => Dialect::Basic,
                    other => return refuse(format!("-regextype {}", show(other))),
                });
                Test::Always(true)
            }
            "-true" | "-depth" | "-xdev" | "-mount" | "-noleaf" | "-nowarn" => Test::Always(true),
            "-false" => Test::Always(false),
            "-name" | "-iname" => Test::Name(glob(self.word()?, wildcards)?),
            "-path" | "-ipath" | "-wholename" | "-iwholename" => {
                Test::Path(glob(self.word()?, wildcards)?)
            }
            "-regex" | "-iregex" => {
                let text = self.word()?;
                let text =
                    if self.dialect.is_some() { text.to_vec() } else { emacs_as_basic(text)? };
                let syntax = Syntax::new(self.dialect.unwrap_or(Dialect::Basic), cx.is_utf8());
                // The types differ in whether a stray `{` is an error, as it is in sed.
                let strictly = Syntax { escapes: true, ..syntax }.translate(&text, 0);
                refuse_if(strictly.is_err() && text.contains(&b'{'), "this use of { in -regex")?;
                Test::Regex(Pattern::whole(&text, Syntax { ignore_case, ..syntax })?)
            }
            "-type" | "-xtype" => {
                let (kinds, mut unused) = (self.word()?, b"fdlpsbc".to_vec());
                for kind in kinds.split(|&byte| byte == b',') {
                    let is_new = matches!(kind, [letter] if unused.contains(letter));
                    invalid_if(!is_new, "unknown or repeated argument to -type")?;
                    unused.retain(|other| *other != kind[0]);
                }
                if word == "-type" { Test::Type(kinds) } else { Test::TargetType(kinds) }
            }
            "-size" => {
                let (wanted, text) = self.comparison()?;
                let known = b"cwbkMG".iter().position(|letter| text.last() == Some(letter));
                let unit = known.map_or(512, |at| [1, 2, 512, 1 << 10, 1 << 20, 1 << 30][at]);
                let count = number(&text[..text.len() - usize::from(known.is_some())])?;
                Test::Size { wanted, count, unit }
            }
            "-mtime" | "-atime" | "-ctime" | "-mmin" | "-amin" | "-cmin" => {
                let (wanted, count) = self.comparison()?;
                let (clock, in_days) = (word.as_bytes()[1], word.ends_with("time"));
                Test::Age { clock, wanted, count: number(count)?, in_days }
            }
            "-links" => self
                .comparison()
                .and_then(|(wanted, count)| Ok(Test::Links(wanted, number(count)?)))?,
            "-newer" => {
                let name = self.word()?;
                let found = cx.check(
                    "",
                    name,
                    cx.stat(name, self.follows).or_else(|_| cx.stat(name, false)),
                );
                Test::Newer(found.ok_or(Stop::Exit(1))?.modified()?)
            }
            "-newermt" => Test::Newer(crate::time::parse(cx, self.word()?)?),
            "-perm" => {
                let (how, mode) = match self.word()? {
                    [how @ (b'-' | b'/'), mode @ ..] => (*how, mode),
                    mode => (b'=', mode),
                };
                Test::Mode { how, bits: ModeChange::parse(mode)?.apply(0, false, 0) }
            }
            "-readable" => Test::Allows(0o400),
            "-writable" => Test::Allows(0o200),
            "-executable" => Test::Allows(0o100),
            "-empty" => Test::Empty,
            "-prune" => Test::Prune,
            "-quit" => Test::Quit,
            "-delete" => Test::Delete,
            "-print" => Test::Print(b'\n'),
            "-print0" => Test::Print(0),
            "-printf" => Test::Format(pieces(self.word()?)?),
            "-exec" => self.command()?,
            // Each directory could then supply the command.
            "-execdir" if self.has_relative_path() => {
                return invalid("-execdir is insecure with a relative directory in PATH");
            }
            "-execdir" => match self.command()? {
                Test::Run(words) => Test::RunBeside(words),
                _ => return refuse("-execdir with +"),
            },
            "-o" | "-a" | ")" => return invalid(format!("invalid expression at '{word}'")),
            _ if word.starts_with('-') || word == "," => return refuse(word),
            _ => return invalid(format!("paths must precede expression: `{word}'")),
        };
        self.nesting -= 1;
        Ok(test)
    }

    fn command(&mut self) -> Result<Test<'a>> {
        let words = self.rest;
        let ends = |&at: &usize| words[at] == b";" || (words[at] == b"+" && words[at - 1] == b"{}");
        let Some(end) = (1..words.len()).find(ends) else {
            return invalid("missing argument to `-exec'");
        };
        self.rest = &words[end + 1..];
        if words[end] == b";" {
            return Ok(Test::Run(&words[..end]));
        }
        if words[..end - 1].iter().any(|word| word.windows(2).any(|pair| pair == b"{}")) {
            return invalid("Only one instance of {} is supported with -exec ... +");
        }
        self.batches.push(&words[..end - 1]);
        Ok(Test::Collect(self.batches.len() - 1))
    }
}

fn glob(text: &[u8], syntax: GlobSyntax) -> Result<Glob> {
    for (name, _) in show(text).split("[:").skip(1).filter_map(|rest| rest.split_once(":]")) {
        refuse_if(!CLASSES.split(' ').any(|it| it == name), format_args!("[:{name}:]"))?;
    }
    Ok(Glob::new(text, syntax))
}

/// find's default dialect differs from the basic one in how `+` and `?` are spelt.
fn emacs_as_basic(mut text: &[u8]) -> Result<Vec<u8>> {
    let (mut basic, mut in_brackets) = (Vec::new(), false);
    while let Some(&byte) = text.split_off_first() {
        match (byte, text.first()) {
            (b'[', Some(b':')) | (b'\\', Some(b'{')) => {
                return refuse("classes and intervals without -regextype");
            }
            (b'\\', Some(b'+' | b'?')) if !in_brackets => basic.extend(text.split_off_first()),
            (b'\\', Some(_)) if !in_brackets => {
                basic.extend([&byte].into_iter().chain(text.split_off_first()))
            }
            (b'+' | b'?', _) if !in_brackets => basic.extend([b'\\', byte]),
            _ => {
                in_brackets = byte == b'[' || (in_brackets && byte != b']');
                basic.push(byte);
            }
        }
    }
    Ok(basic)
}

fn pieces(mut text: &[u8]) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    loop {
        let plain = memchr::memchr(b'%', text).unwrap_or(text.len());
        refuse_if(text[..plain].windows(2).any(|pair| pair == br"\c"), "-printf \\c")?;
        pieces.push(Piece::Text(unescape(&text[..plain])));
        let Some(rest) = text.get(plain + 1..) else { return Ok(pieces) };
        text = rest;
        let conversion = Conversion::take(&mut text);
        let (piece, length) = match *text {
            [b'%', ..] if rest.len() > text.len() => return refuse("-printf %% with a width"),
            [b'T', letter, ..] if b"@+YmdHMSTFbBaAjyDR".contains(&letter) => {
                (Piece::Modified(conversion, letter), 2)
            }
            [letter, ..] if b"%pPfhHsdymMlnikbUG".contains(&letter) => {
                (Piece::Field(conversion, letter), 1)
            }
            _ => return refuse(format!("-printf %{}", show(&text[..text.len().min(2)]))),
        };
        pieces.push(piece);
        text = &text[length..];
    }
}
