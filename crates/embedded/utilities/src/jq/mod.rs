//! jq 1.8. `parser` turns a program into a `term`, which `eval` runs on each of the `inputs`.
//!
//! The builtins are in `builtins` and `prelude.jq`. A name or a flag that is in no table here is refused.

mod access;
mod builtins;
mod escape;
mod eval;
mod inputs;
mod json;
mod lexer;
mod number;
mod operators;
mod parser;
mod path;
mod term;
mod value;

use self::eval::{Env, Machine};
use self::inputs::Host;
use self::json::{Layout, Reader};
use self::value::{Error, Map, Value, fail};
use crate::context::{Cx, Result, Stop, reason, refuse, show};
use crate::options::Options;
use crate::streams::Input;

const OPTIONS: &str = "r|raw-output j|join-output raw-output0 a|ascii-output c|compact-output n|null-input s|slurp \
    R|raw-input S|sort-keys e|exit-status M|monochrome-output unbuffered tab indent= f|from-file args jsonargs arg== \
    argjson== slurpfile== rawfile==";
const MAX_INDENT: usize = 7;

const LAST_WAS_FALSE: i32 = 1;
const BAD_USAGE: i32 = 2;
const BAD_PROGRAM: i32 = 3;
const NO_OUTPUT: i32 = 4;
const FAILED: i32 = 5;

pub fn jq(cx: Cx<'_>) -> Result {
    escape::catch(|| {
        let options = Options::parse(cx, OPTIONS).map_err(|stop| match stop {
            Stop::Invalid(message) => exit(cx, BAD_USAGE, message),
            other => other,
        })?;
        if cx.args.iter().any(|word| word.starts_with(b"--indent=")) {
            return refuse("`=` after --indent");
        }
        let layout = layout(cx, &options)?;
        let (files, positional) = files_and_arguments(cx, &options)?;
        let variables = variables(cx, &options, positional)?;
        let source = match (options.operands.first(), options.has("f")) {
            (Some(name), true) => read(cx, name)?,
            (None, true) => return Err(exit(cx, BAD_USAGE, "-f takes a file")),
            (word, false) => text(word.copied().unwrap_or(b".").into())?,
        };
        let functions = parser::parse(&source, &variables)
            .map_err(|problem| exit(cx, BAD_PROGRAM, format_args!("error: {problem}")))?;
        let host = &Host::new(cx, files, options.has("R"), options.has("s"));
        let machine = Machine { functions: &functions, host, labels: 0.into() };
        Err(Stop::Exit(run(&machine, &options, &layout)?))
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
        Some(("tab", _) | (_, b"-1")) => Some("\t".into()),
        Some((_, count)) => match show(count).parse() {
            Ok(count @ 0..=MAX_INDENT) => Some(" ".repeat(count)),
            _ => return Err(exit(cx, BAD_USAGE, "--indent takes a number between -1 and 7")),
        },
    };
    Ok(Layout { indent, sorts_keys: options.has("S"), is_ascii: options.has("a") })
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

fn variables(cx: Cx<'_>, options: &Options<'_>, positional: Value) -> Result<Map> {
    let is_pair = |name: &str| ["arg", "argjson", "slurpfile", "rawfile"].contains(&name);
    let pairs: Vec<_> = options.given.iter().filter(|(name, _)| is_pair(name)).collect();
    let mut named = Map::new();
    for [(flag, name), (_, word)] in pairs.as_chunks().0 {
        let name = text(name.to_vec())?;
        if named.contains_key(&name) {
            continue;
        }
        let value = match *flag {
            "arg" => text(word.to_vec())?.into(),
            "argjson" => json_argument(cx, flag, word)?,
            "rawfile" => read(cx, word)?.into(),
            _ => Reader::new(&*read(cx, word)?).collect::<json::Parsed>().map_err(|problem| {
                exit(cx, BAD_USAGE, format_args!("Bad JSON in --{flag} {}: {problem}", show(word)))
            })?,
        };
        named.insert(name.into(), value);
    }
    let arguments = Value::object([("positional", positional), ("named", named.clone().into())]);
    named.extend([
        ("ENV".to_owned().into(), environment(cx)),
        ("ARGS".to_owned().into(), arguments),
    ]);
    Ok(named)
}

fn environment(cx: Cx<'_>) -> Value {
    Value::object(cx.env.iter().map(|(name, value)| (name.as_str(), value.as_str().into())))
}

/// Returns the exit status. An error counts only if it is for the last input.
fn run(machine: &Machine<'_, '_>, options: &Options<'_>, layout: &Layout) -> Result<i32> {
    let (host, cx) = (machine.host, machine.host.cx);
    let (joins, ends_in_nul) = (options.has("j"), options.has("raw-output0"));
    let (is_raw, flushes) = (joins || ends_in_nul || options.has("r"), options.has("unbuffered"));
    let end: &[u8] = if ends_in_nul {
        b"\0"
    } else if joins {
        b""
    } else {
        b"\n"
    };
    let (mut last_truth, mut failed) = (None, false);
    let mut one = |input: Value| {
        let (main, mut truth) = (&machine.functions[machine.functions.len() - 1], None);
        let outcome = machine.each(main, &Env::default(), input.into(), &mut |item| {
            let written = match item.value.text().filter(|_| is_raw && !layout.is_ascii) {
                Some(text) if ends_in_nul && text.contains('\0') => {
                    return fail("Cannot dump a string containing NUL with --raw-output0 option");
                }
                Some(text) => cx.put(text.as_bytes()),
                None => cx.put(layout.render(&item.value).as_bytes()),
            };
            let ended = written.and_then(|()| cx.put(end));
            let flushed = ended.and_then(|()| if flushes { cx.flush() } else { Ok(()) });
            flushed.unwrap_or_else(|error| escape::leave(error.into()));
            truth = Some(item.value.is_true());
            Ok(())
        });
        failed = outcome.is_err();
        match outcome {
            Ok(()) => last_truth = truth.or(last_truth),
            Err(Error::Thrown(Value::String(text)) | Error::Paraphrased(text)) => {
                cx.warn(format_args!("error (at {}): {text}", host.place()));
            }
            Err(Error::Thrown(other)) => {
                cx.warn(format_args!("error (at {}) (not a string): {other}", host.place()));
            }
            Err(Error::Break(_) | Error::Downstream(_)) => {
                unreachable!("caught inside the program")
            }
        }
    };
    if options.has("n") {
        one(Value::Null);
    } else {
        while !host.missed_a_file()
            && let Some(input) = host.next_input()
        {
            match input {
                Ok(input) => one(input),
                Err(problem) => {
                    let status = if host.missed_a_file() { BAD_USAGE } else { FAILED };
                    return Err(exit(cx, status, format_args!("parse error: {problem}")));
                }
            }
        }
    }
    Ok(match last_truth {
        _ if host.missed_a_file() => BAD_USAGE,
        _ if failed => FAILED,
        None if options.has("e") => NO_OUTPUT,
        Some(false) if options.has("e") => LAST_WAS_FALSE,
        _ => 0,
    })
}
