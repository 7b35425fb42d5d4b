//! Simple commands in shell text: those that change the shell's state, and those that print text.

use std::mem::{replace, take};
use std::rc::Rc;

use runward_shell_syntax::{Argument, Assignment, Command, Redirect};

use crate::judge::Judge;
use crate::places::{FRESH, FRESH_ELSEWHERE, HOME, Places};
use crate::rules::removal::found_paths;
use crate::scope::{Scope, Stream, stored_bytes, stream};
use crate::shell::Outcome;
use crate::words::{Arg, after_options, footprint, join, operands, program_name, tail};

impl Judge<'_> {
    pub fn simple(
        &mut self,
        assignments: &[Assignment],
        arguments: &[Argument],
        redirects: &[Redirect],
        scope: &mut Scope,
    ) -> Outcome {
        let words = self.arguments(arguments, scope);
        let stdin = self.redirects(redirects, scope);
        let mut inside = scope.clone();
        for assignment in assignments {
            let value = self.assigned_value(assignment, &inside);
            let is_whole = !assignment.element.append && assignment.element.subscript.is_none();
            if is_whole && self.keep(stored_bytes(&value)) {
                inside.assign(&assignment.name, &value);
            } else {
                inside.forget(&assignment.name);
            }
        }
        let Some(name) = words.first() else {
            *scope = inside;
            return Outcome::default();
        };
        inside.stdin = stdin;
        let function = scope.function(&name.text);
        if function.is_none() || self.has_rule_for(&name.text) {
            self.command(&words, &inside);
        }
        let evaluates = function.is_some() || words.iter().take(2).any(|word| word.text == "eval");
        if !evaluates {
            let stdout = self.printed(&words, &inside);
            return Outcome { stdout, ..self.builtin(&words, scope) };
        }
        let outcome = match function {
            Some(body) => self.call(&body, Some(words[1..].into()), &mut inside),
            None => self.builtin(&words, &mut inside),
        };
        assignments.iter().for_each(|assignment| inside.forget(&assignment.name));
        inside.stdin = scope.stdin.take();
        *scope = inside;
        outcome
    }

    /// Follows a function's body. `args` is `None` if unknown.
    pub fn call(&mut self, body: &Command, args: Option<Rc<[Arg]>>, scope: &mut Scope) -> Outcome {
        if self.calls.contains(&std::ptr::from_ref(body)) {
            // A recursive call is not followed, but its arguments may be a command.
            self.skim_words(args.as_deref().unwrap_or_default(), scope);
            return Outcome::default();
        }
        self.calls.push(body);
        let outer = (replace(&mut scope.positional, args), take(&mut self.jumped));
        let outcome = self.node(body, scope);
        outcome.failed.into_iter().for_each(|failed| scope.merge(*failed));
        scope.merge(replace(&mut self.jumped, outer.1));
        scope.positional = outer.0;
        self.calls.pop();
        Outcome { stdout: outcome.stdout, ..Outcome::default() }
    }

    fn builtin(&mut self, mut words: &[Arg], scope: &mut Scope) -> Outcome {
        while words.len() > 1 && matches!(&*words[0].text, "builtin" | "command") {
            words = &words[1..];
        }
        let args = after_options(&words[1..], &[]);
        match &*words[0].text {
            "cd" | "pushd" | "popd" => return change_directory(words, scope),
            "eval" => self.eval(&join(args), scope),
            "trap" if args.len() > 1 => {
                self.eval(&args[0].text, &mut scope.clone());
                if self.keep(footprint(&args[0].text)) {
                    self.traps.push(args[0].text.clone());
                }
            }
            "exit" => {
                self.leave(scope);
                scope.places = Places::default();
            }
            "return" | "break" | "continue" => {
                self.jumped.merge(scope.clone());
                scope.places = Places::default();
            }
            "export" | "readonly" if !self.keep(args.iter().map(stored_bytes).sum()) => {
                scope.forget_variables();
            }
            builtin => {
                let reads_stdin = args.first().is_some_and(|file| file.text == "/dev/stdin");
                if matches!(builtin, "source" | ".") && reads_stdin {
                    self.script_from_stdin(scope.clone());
                }
                scope.apply(builtin, &words[1..]);
            }
        }
        Outcome::default()
    }

    /// What the command prints, where that can be seen.
    fn printed(&mut self, words: &[Arg], scope: &Scope) -> Stream {
        let args = &words[1..];
        let unescape = |text: String| text.replace("\\n", "\n").replace("\\t", "\t");
        let text = match &*program_name(&words[0].text) {
            "echo" => unescape(join(after_options(args, &[]))) + "\n",
            "printf" => {
                let args = after_options(args, &["-v"]);
                let format = &args.first()?.text;
                // The format is used again until the values run out.
                let rounds = tail(args).len().div_ceil(format.matches('%').count().max(1));
                let bytes = format.len().saturating_mul(rounds);
                let fits = self.spend(bytes) && self.hold_text(bytes);
                unescape(fits.then(|| printf(format, tail(args)))?)
            }
            "cat" if operands(args, &[]).iter().all(|file| file.text == "-") => {
                return scope.stdin.clone();
            }
            "tee" => return scope.stdin.clone(),
            "find" => {
                let paths = found_paths(args);
                paths.iter().all(|path| !path.dynamic).then(|| join(&paths))?
            }
            _ => return None,
        };
        self.keep(text.capacity()).then(|| stream(text))?
    }
}

fn change_directory(words: &[Arg], scope: &mut Scope) -> Outcome {
    let is_cd = words[0].text == "cd";
    let target = match operands(&words[1..], &[]).first() {
        None if is_cd => scope.value("HOME").map_or_else(Arg::unknown, Arg::literal),
        Some(&target) if target.text != "-" && !target.text.starts_with('+') => target.clone(),
        _ => Arg::unknown(),
    };
    let mut failed = scope.clone();
    failed.places = scope.places.after_failure();
    scope.places = scope.places.entered(&target);
    let always_exists =
        matches!(&*target.text, "/" | "/tmp" | "/tmp/" | ".." | HOME | FRESH | FRESH_ELSEWHERE);
    Outcome { failed: (!always_exists).then(|| Box::new(failed)), ..Outcome::default() }
}

fn printf(format: &str, values: &[Arg]) -> String {
    let mut values = values.iter().peekable();
    let mut printed = String::new();
    loop {
        let mut pieces = format.split('%');
        printed.extend(pieces.next());
        for piece in pieces {
            printed.extend(values.next().map(|value| &*value.text));
            printed.push_str(piece.split_once(char::is_alphabetic).map_or(piece, |(_, rest)| rest));
        }
        if values.peek().is_none() || !format.contains('%') {
            return printed;
        }
    }
}
