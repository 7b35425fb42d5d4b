//! jq. jaq parses and runs the program, and is generic over the values that it runs on.
//!
//! jaq's own JSON values depart from jq's in ways that scripts notice: `null` cannot be assigned into, `4 / 2` prints
//! `2.0`, and errors are worded otherwise. So the values are ours (`value`, `number`, `access`, `operators`, `json`),
//! and so are the builtins that depend on them (`builtins`, `prelude.jq`). `syntax` adds what jaq's parser lacks.

mod access;
mod builtins;
mod escape;
mod inputs;
mod json;
mod number;
mod operators;
mod program;
mod syntax;
mod value;

use std::cell::RefCell;

use self::inputs::Inputs;
use self::json::Layout;
use self::program::{Host, Program, Rejection};
use self::value::{Error, Value};
use crate::context::{Cx, Result, Stop, reason, refuse, show};
use crate::options::Options;
use crate::streams::Input;

const OPTIONS: &str = "r|raw-output j|join-output c|compact-output n|null-input s|slurp R|raw-input S|sort-keys \
    e|exit-status M|monochrome-output tab indent= f|from-file args jsonargs arg== argjson== slurpfile== rawfile==";
const MAX_INDENT: usize = 7;

const LAST_WAS_FALSE: i32 = 1;
const BAD_USAGE: i32 = 2;
const BAD_PROGRAM: i32 = 3;
const NO_OUTPUT: i32 = 4;
const FAILED: i32 = 5;

struct Run<'a> {
    cx: Cx<'a>,
    options: Options<'a>,
    layout: Layout,
    inputs: RefCell<Inputs<'a>>,
}

pub fn jq(cx: Cx<'_>) -> Result {
    escape::catch(|| {
        let options = Options::parse(cx, OPTIONS).map_err(|stop| match stop {
            Stop::Invalid(message) => exit(cx, BAD_USAGE, message),
            other => other,
        })?;
        let source = match options.operands.first() {
            Some(name) if options.has("f") => read(cx, name)?,
            word => text(word.copied().unwrap_or_default().into())?,
        };
        let (files, positional) = files_and_arguments(cx, &options)?;
        let variables = variables(cx, &options, positional)?;
        let program =
            Program::compile(&source, variables).map_err(|rejection| match rejection {
                Rejection::Syntax(problem) => {
                    exit(cx, BAD_PROGRAM, format_args!("error: {problem}"))
                }
                // Real jq may well have it.
                Rejection::Undefined(name) => {
                    Stop::Refused(format!("{name}, which is not defined"))
                }
            })?;
        let inputs = Inputs::new(cx, files, options.has("R"), options.has("s")).into();
        let status = Run { cx, layout: layout(cx, &options)?, options, inputs }.all(&program)?;
        Err(Stop::Exit(status))
    })
}

fn exit(cx: Cx<'_>, status: i32, message: impl std::fmt::Display) -> Stop {
    cx.warn(message);
    Stop::Exit(status)
}

fn text(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).or_else(|_| refuse("data that is not UTF-8"))
}

fn read(cx: Cx<'_>, name: &[u8]) -> Result<String> {
    text(Input::open(cx, name).and_then(|mut input| input.all()).map_err(|error| {
        let (name, reason) = (show(name), reason(&error));
        exit(cx, BAD_USAGE, format_args!("error: Could not open file {name}: {reason}"))
    })?)
}

fn layout(cx: Cx<'_>, options: &Options<'_>) -> Result<Layout> {
    let indent = match options.last(&["c", "tab", "indent"]) {
        None => Some("  ".into()),
        Some(("c", _)) => None,
        Some(("tab", _)) => Some("\t".into()),
        Some((_, count)) => match show(count).parse() {
            Ok(count @ 0..=MAX_INDENT) => Some(" ".repeat(count)),
            _ => return Err(exit(cx, BAD_USAGE, "--indent takes a number between 0 and 7")),
        },
    };
    Ok(Layout { indent, sorts_keys: options.has("S") })
}

fn json_argument(cx: Cx<'_>, flag: &str, word: &[u8]) -> Result<Value> {
    json::parse(&text(word.into())?)
        .map_err(|_| exit(cx, BAD_USAGE, format_args!("invalid JSON text passed to --{flag}")))
}

/// The operands after the program are files, until `--args` or `--jsonargs` makes the rest `$ARGS.positional`.
fn files_and_arguments<'a>(cx: Cx<'a>, options: &Options<'a>) -> Result<(Vec<&'a [u8]>, Value)> {
    let (mut files, mut positional) = (Vec::new(), Vec::new());
    for (index, word) in options.operands.iter().enumerate().skip(1) {
        let mut flags_before = options.given[..options.given_before[index]].iter();
        match flags_before.rfind(|(name, _)| name.ends_with("args")) {
            None => files.push(*word),
            Some(("args", _)) => positional.push(text(word.to_vec())?.into()),
            Some((flag, _)) => positional.push(json_argument(cx, flag, word)?),
        }
    }
    Ok((files, positional.into()))
}

fn variables(cx: Cx<'_>, options: &Options<'_>, positional: Value) -> Result<Vec<(String, Value)>> {
    let is_pair = |name: &str| ["arg", "argjson", "slurpfile", "rawfile"].contains(&name);
    let pairs: Vec<_> = options.given.iter().filter(|(name, _)| is_pair(name)).collect();
    let mut named = Vec::new();
    for [(flag, name), (_, word)] in pairs.as_chunks().0 {
        let value = match *flag {
            "arg" => text(word.to_vec())?.into(),
            "argjson" => json_argument(cx, flag, word)?,
            "rawfile" => read(cx, word)?.into(),
            _ => json::parse_all(&read(cx, word)?).map_err(|problem| {
                exit(cx, BAD_USAGE, format_args!("Bad JSON in --{flag} {}: {problem}", show(word)))
            })?,
        };
        named.push((text(name.to_vec())?, value));
    }
    let arguments = [("positional", positional), ("named", Value::object(named.clone()))];
    let own = [("ENV".into(), environment(cx)), ("ARGS".into(), Value::object(arguments))];
    Ok(own.into_iter().chain(named).collect())
}

fn environment(cx: Cx<'_>) -> Value {
    Value::object(cx.env.iter().map(|(name, value)| (name.as_str(), value.as_str().into())))
}

impl Run<'_> {
    /// Returns the exit status, in which only the last input counts.
    fn all(&self, program: &Program) -> Result<i32> {
        let mut status = if self.options.has("e") { NO_OUTPUT } else { 0 };
        if self.options.has("n") {
            self.one(program, Value::Null, &mut status)?;
        } else {
            while let Some(input) = self.next_input() {
                let failed =
                    |problem| exit(self.cx, FAILED, format_args!("parse error: {problem}"));
                self.one(program, input.map_err(failed)?, &mut status)?;
            }
        }
        Ok(if self.inputs.borrow().missed_a_file { BAD_USAGE } else { status })
    }

    fn one(&self, program: &Program, input: Value, status: &mut i32) -> Result {
        let (joins, tests) = (self.options.has("j"), self.options.has("e"));
        let is_raw = joins || self.options.has("r");
        if !tests {
            *status = 0;
        }
        for output in program.run(self, input) {
            let value = match output.map_err(|exception| exception.get_err()) {
                Ok(value) => value,
                Err(Ok(error)) => {
                    self.report(error);
                    *status = FAILED;
                    break;
                }
                Err(Err(halt)) => return Err(Stop::Exit(halt.get_halt().unwrap_or(FAILED) & 0xff)),
            };
            match &value {
                Value::String(text) if is_raw => self.cx.put(text.as_bytes())?,
                _ => self.cx.put(self.layout.render(&value).as_bytes())?,
            }
            self.cx.put(if joins { b"" } else { b"\n" })?;
            if tests {
                *status = if value.is_true() { 0 } else { LAST_WAS_FALSE };
            }
        }
        Ok(())
    }

    fn report(&self, error: Error) {
        let place = match self.input_place() {
            Some((name, line)) => format!("{name}:{line}"),
            None => "<unknown>".into(),
        };
        match error.into_val() {
            Value::String(message) => self.cx.warn(format_args!("error (at {place}): {message}")),
            other => self.cx.warn(format_args!("error (at {place}) (not a string): {other}")),
        }
    }
}

impl Host for Run<'_> {
    fn next_input(&self) -> Option<std::result::Result<Value, String>> {
        self.inputs.borrow_mut().next()
    }

    fn input_place(&self) -> Option<(String, usize)> {
        self.inputs.borrow_mut().place()
    }

    fn environment(&self) -> Value {
        environment(self.cx)
    }

    fn print_error(&self, text: &str) {
        self.cx.put_error(text.as_bytes());
    }

    fn require_utc(&self) {
        crate::time::require_utc(self.cx).unwrap_or_else(|stop| escape::leave(stop));
    }

    fn heed_signals(&self) {
        (self.cx.heed_signals)();
    }
}
