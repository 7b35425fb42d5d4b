//! PowerShell and `cmd`, as far as their commands can be told apart without their grammars.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::judge::Judge;
use crate::places::{Places, as_path};
use crate::rules::removal::is_disposable;
use crate::scan::{Dialect, scan};
use crate::scope::{Scope, stream};
use crate::words::{Arg, footprint, is_flag, join, operands, program_name, tail};

/// Past this many words, a switch that a command has already been given is left out.
const MAX_SPLIT_WORDS: usize = 4096;
const KEYWORDS: &[&str] = &[
    "if", "elseif", "else", "foreach", "for", "while", "do", "until", "switch", "try", "catch",
    "finally", "function", "param", "return", "call",
];

impl Judge<'_> {
    pub fn powershell(&mut self, text: &str, scope: &Scope) {
        let mut scope = scope.child();
        // PowerShell reads a word processor's dashes and quotes as the plain ones.
        let text = text
            .replace(['–', '—', '―'], "-")
            .replace(['“', '”', '„'], "\"")
            .replace(['‘', '’'], "'");
        scan(&text, Dialect::PowerShell, &mut |words| self.statement(words, &mut scope));
    }

    fn statement(&mut self, words: &[Arg], scope: &mut Scope) {
        let bytes = words.iter().map(|word| footprint(&word.text)).sum();
        self.holding(bytes, |judge| judge.statement_words(words, scope));
    }

    fn statement_words(&mut self, words: &[Arg], scope: &mut Scope) {
        // `$result = git push`, in any spacing.
        let mut assigned = Vec::new();
        let mut words = words;
        if words[0].dynamic
            && let Some(at) = words.iter().take(2).position(|word| word.text.contains('='))
        {
            let value = words[at].text.split_once('=').map_or("", |(_, value)| value);
            assigned.extend((!value.is_empty()).then(|| Arg::literal(value)));
            assigned.extend_from_slice(&words[at + 1..]);
            words = &assigned;
        }
        while words
            .first()
            .is_some_and(|w| w.text == "." || KEYWORDS.contains(&&*program_name(&w.text)))
        {
            words = tail(words);
        }
        let [name, args @ ..] = words else { return };
        let program = program_name(&name.text);
        let printed = match &*program {
            "echo" | "write-output" => stream(join(args)),
            _ if args.is_empty() && name.text.contains(' ') => stream(&*name.text),
            _ => None,
        };
        if args.is_empty() && (name.dynamic || printed.is_some()) {
            // A value, not a command.
            scope.stdin = printed;
            return;
        }
        if matches!(&*program, "rm" | "ri" | "del" | "erase" | "rd" | "rmdir") {
            self.command(&[&[Arg::literal("Remove-Item")], args].concat(), scope);
        }
        self.command(words, scope);
        match &*program {
            "get-childitem" | "gci" | "ls" | "dir" => self.listed_trees = listed_trees(args),
            "remove-item" | "rm" | "ri" | "del" | "erase" | "rd" | "rmdir"
                if removes_piped(args) && !self.listed_trees.is_empty() =>
            {
                let switches = args.iter().filter(|arg| is_parameter(arg, "-whatif", 7)).cloned();
                let trees = std::mem::take(&mut self.listed_trees).into_iter().chain(switches);
                let removal: Vec<_> = ["Remove-Item", "-Recurse"]
                    .map(Arg::literal)
                    .into_iter()
                    .chain(trees)
                    .collect();
                self.command(&removal, scope);
            }
            "cd" | "chdir" | "sl" | "set-location" | "pushd" | "push-location" => {
                let target = operands(args, &[]).pop().map_or_else(Arg::unknown, as_path);
                scope.places = scope.places.entered(&target).or(scope.places.after_failure());
            }
            "popd" | "pop-location" => scope.places = Places::at(None),
            "start" | "saps" | "start-process" => {
                // Its own options cannot be told from the program's, so it may run anywhere.
                let is_own = |arg: &&Arg| {
                    is_parameter(arg, "-filepath", 3) || is_parameter(arg, "-argumentlist", 4)
                };
                let words = args.iter().skip_while(|arg| is_option(arg) || arg.text.is_empty());
                let line = join(&words.filter(|arg| !is_own(arg)).cloned().collect::<Vec<_>>());
                self.inner_line(&line, &Scope::new(Places::at(None), None));
            }
            "iex" | "invoke-expression" => {
                let piped = scope.stdin.take().filter(|_| args.is_empty());
                let line = operands(args, &[]).pop().map(|line| &line.text);
                if let Some(line) = line.or(piped.as_ref().map(|input| &input.text)) {
                    self.inner_line(line, scope);
                }
            }
            _ => {}
        }
        if printed.is_some() {
            scope.stdin = printed;
        }
    }

    fn inner_line(&mut self, line: &str, scope: &Scope) {
        self.nested(line.len(), |judge| judge.powershell(line, scope));
    }

    /// `pwsh -Command …`, `-EncodedCommand …`, or a script on its stdin.
    pub fn powershell_program(&mut self, args: &[Arg], scope: &Scope) {
        let after = |is_it: fn(&Arg) -> bool| args.iter().position(is_it).map(|at| &args[at + 1..]);
        let encoded = after(|arg| {
            is_parameter(arg, "-encodedcommand", 2) || arg.text.eq_ignore_ascii_case("-ec")
        });
        if let Some(line) = encoded.and_then(|rest| decode_command(&rest.first()?.text)) {
            self.inner_line(&line, scope);
        }
        let mut scope = scope.clone();
        if args.iter().any(|arg| is_parameter(arg, "-workingdirectory", 3) || arg.text == "-wd") {
            scope.places = Places::at(None);
        }
        let words = after(|arg| is_parameter(arg, "-command", 2))
            .unwrap_or_else(|| after_startup_options(args));
        if words.iter().any(|word| word.text != "-") {
            self.inner_line(&join(words), &scope);
        } else if let Some(input) = scope.stdin.take() {
            self.inner_line(&input.text, &scope);
        }
    }

    /// `cmd /c …`. Git's bash spells each switch with two slashes.
    pub fn cmd_program(&mut self, args: &[Arg], scope: &Scope) {
        let mut scope = scope.clone();
        let whole = join(args);
        let lower = whole.to_ascii_lowercase();
        let start = ["/c", "/k", "/r"].iter().filter_map(|switch| lower.find(switch)).min();
        let input = scope.stdin.take_if(|_| start.is_none());
        let line = start.map(|at| &whole[at + 2..]).or(input.as_ref().map(|input| &*input.text));
        let line = line.unwrap_or_default();
        self.nested(line.len(), |judge| {
            // To cmd these are plain characters, and a caret only escapes the next.
            let line = line.replace(['^', '@'], "").replace(['#', '`'], "_");
            let mut scope = scope.child();
            scan(&line, Dialect::Cmd, &mut |words| {
                let words = split_switches(after_conditions(words));
                if !words.is_empty() {
                    judge.statement(&words, &mut scope);
                }
            });
        });
    }
}

/// The trees that `Get-ChildItem` goes through, unless it picks only what a build has made.
fn listed_trees(args: &[Arg]) -> Vec<Arg> {
    let (mut trees, mut patterns, mut rest) = (Vec::new(), Vec::new(), args.iter());
    while let Some(arg) = rest.next() {
        if is_parameter(arg, "-include", 2) || is_parameter(arg, "-filter", 5) {
            patterns.extend(rest.next());
        } else if ["-exclude", "-depth", "-erroraction", "-ea"]
            .iter()
            .any(|name| is_parameter(arg, name, 3))
        {
            rest.next();
        } else if !is_flag(&arg.text) && trees.len() < MAX_SPLIT_WORDS {
            trees.push(arg.clone());
        }
    }
    let recurses =
        args.iter().any(|arg| is_parameter(arg, "-recurse", 2) || is_parameter(arg, "-depth", 3));
    let picks_built =
        !patterns.is_empty() && patterns.iter().all(|pattern| is_disposable(&pattern.text));
    trees.extend(trees.is_empty().then(|| Arg::literal(".")));
    if recurses && !picks_built { trees } else { Vec::new() }
}

/// Whether a removal names no path of its own.
fn removes_piped(args: &[Arg]) -> bool {
    let paths = operands(args, &["-ErrorAction", "-ea", "-EA"]);
    paths.iter().all(|path| path.text.starts_with("$_") || path.text.starts_with("$PSItem"))
}

fn is_option(word: &Arg) -> bool {
    is_flag(&word.text) || word.text.strip_prefix('/').is_some_and(|name| !name.contains('/'))
}

/// Whether `word` is at least the first `shortest` characters of `name`. A slash can stand for the dash.
fn is_parameter(word: &Arg, name: &str, shortest: usize) -> bool {
    is_option(word)
        && word.text.len() >= shortest
        && name[1..].starts_with(&word.text[1..].to_ascii_lowercase())
}

/// Windows PowerShell takes what follows its options for a command.
fn after_startup_options(mut args: &[Arg]) -> &[Arg] {
    let valued = ["-executionpolicy", "-ep", "-windowstyle", "-inputformat", "-outputformat"];
    while let [option, rest @ ..] = args
        && is_option(option)
    {
        let has_value = valued.iter().any(|name| is_parameter(option, name, 3));
        args = if has_value { tail(rest) } else { rest };
    }
    args
}

fn decode_command(base64: &str) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(base64).ok()?;
    let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
    Some(String::from_utf16_lossy(&units))
}

/// The command of cmd's `if exist x …` and `for … do …`.
fn after_conditions(mut words: &[Arg]) -> &[Arg] {
    let is =
        |word: &Arg, names: &[&str]| names.iter().any(|name| word.text.eq_ignore_ascii_case(name));
    if words.first().is_some_and(|word| is(word, &["for"])) {
        words = &words[words.iter().position(|word| is(word, &["do"])).unwrap_or(0)..];
    }
    while let [first, rest @ ..] = words {
        words = match first {
            _ if is(first, &["if", "not", "/i", "do"]) || first.text.contains("==") => rest,
            _ if is(first, &["exist", "defined", "errorlevel"]) => tail(rest),
            _ => break,
        };
    }
    words
}

/// `rd/s/q`, `rd /s/q` and `rd //s //q` are all `rd /s /q`.
fn split_switches(words: &[Arg]) -> Vec<Arg> {
    let (mut split, mut seen) = (Vec::new(), BTreeSet::new());
    for word in words {
        let (start, switches) = word.text.split_once('/').unwrap_or_default();
        let letters = switches.split('/').filter(|letter| !letter.is_empty());
        let may_have_switches = start.is_empty() || split.is_empty();
        if may_have_switches && !switches.is_empty() && letters.clone().all(|one| one.len() == 1) {
            split.extend((!start.is_empty()).then(|| Arg::literal(start)));
            for letter in letters {
                if seen.insert(letter) || split.len() < MAX_SPLIT_WORDS {
                    split.push(Arg::literal(format!("/{letter}")));
                }
            }
        } else {
            split.push(word.clone());
        }
    }
    split
}
