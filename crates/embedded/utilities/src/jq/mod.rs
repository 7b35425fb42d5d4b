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

use std::io::ErrorKind;

use self::eval::{Host, Scope};
use self::inputs::Inputs;
use self::json::Layout;
use self::path::Item;
use self::term::Term;
use self::value::{Error, Map, Value};
use crate::context::{Cx, Result, Stop, reason, refuse, refuse_if, show};
use crate::options::Options;
use crate::streams::Input;

const OPTIONS: &str = "r|raw-output j|join-output a|ascii-output c|compact-output n|null-input s|slurp \
    R|raw-input S|sort-keys e|exit-status M|monochrome-output unbuffered tab indent= f|from-file args jsonargs arg== \
    argjson== slurpfile== rawfile==";

const LAST_WAS_FALSE: i32 = 1;
const BAD_USAGE: i32 = 2;
const BAD_PROGRAM: i32 = 3;
const NO_OUTPUT: i32 = 4;
const FAILED: i32 = 5;

pub fn jq(cx: Cx<'_>) -> Result {
    let outcome = escape::catch(|| {
        let options = Options::parse(cx, OPTIONS).map_err(|stop| match stop {
            Stop::Invalid(message) => exit(cx, BAD_USAGE, message),
            other => other,
        })?;
        if cx.args.iter().any(|word| word.starts_with(b"--indent=")) {
            return refuse("`=` after --indent");
        }
        let (layout, (files, positional)) = (layout(cx, &options)?, operands(cx, &options)?);
        let variables = variables(cx, &options, positional)?;
        let source = match (options.operands.first(), options.has("f")) {
            (Some(name), true) => read_file(cx, name)?,
            (None, true) => return Err(exit(cx, BAD_USAGE, "-f takes a file")),
            (word, false) => text(word.copied().unwrap_or(b".").into())?,
        };
        refuse_if(source.contains('\0'), "a NUL in a program")?;
        let startup = cx.env.get("HOME").map(|home| cx.root.metadata(format!("{home}/.jq")));
        refuse_if(matches!(startup, Some(Ok(found)) if found.is_file()), "definitions in ~/.jq")?;
        let (main, functions) = parser::parse(&source, variables)
            .map_err(|problem| exit(cx, BAD_PROGRAM, format_args!("error: {problem}")))?;
        let (is_raw, slurps) = (options.has("R"), options.has("s"));
        let inputs = Inputs { files, is_raw, slurps, ..Inputs::default() }.into();
        let status = run(&Host { cx, functions, inputs }, &main, &options, &layout);
        cx.flush()?;
        Err(Stop::Exit(status))
    });
    outcome.map_err(|stop| match stop {
        Stop::Io(error) if error.kind() != ErrorKind::BrokenPipe => {
            exit(cx, BAD_USAGE, format_args!("error: writing output failed: {}", reason(&error)))
        }
        other => other,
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

/// Only among the inputs does `-` mean stdin.
fn read_file(cx: Cx<'_>, name: &[u8]) -> Result<String> {
    read(cx, if name == b"-" { b"./-".as_slice() } else { name })
}

fn layout(cx: Cx<'_>, options: &Options<'_>) -> Result<Layout> {
    let mut indent = Some("  ".into());
    for (flag, word) in &options.given {
        indent = match (*flag, show(word).parse::<i8>()) {
            ("c", _) => None,
            ("tab", _) | ("indent", Ok(-1)) => Some("\t".into()),
            ("indent", Ok(count @ 0..=7)) => Some(" ".repeat(count as usize)),
            ("indent", _) => Err(exit(cx, BAD_USAGE, "--indent takes a number from -1 to 7"))?,
            _ => indent,
        };
    }
    Ok(Layout { indent, sorts_keys: options.has("S"), is_ascii: options.has("a") })
}

fn json_argument(cx: Cx<'_>, flag: &str, word: &[u8]) -> Result<Value> {
    json::parse(&text(word.into())?)
        .map_err(|_| exit(cx, BAD_USAGE, format_args!("invalid JSON text passed to --{flag}")))
}

/// The operands after the program are files, until `--args` or `--jsonargs` makes the rest `$ARGS.positional`.
fn operands<'a>(cx: Cx<'a>, options: &Options<'a>) -> Result<(Vec<&'a [u8]>, Value)> {
    let (mut files, mut positional) = (Vec::new(), Vec::new());
    for (index, word) in options.operands.iter().enumerate().skip(1) {
        let mut flags_before = options.given[..options.given_before[index]].iter();
        match flags_before.rfind(|(name, _)| name.ends_with("args")) {
            None => files.insert(0, *word),
            Some(("args", _)) => positional.push(text(word.to_vec())?.into()),
            Some((flag, _)) => positional.push(json_argument(cx, flag, word)?),
        }
    }
    Ok((if files.is_empty() { vec![b"-"] } else { files }, positional.into()))
}

fn variables(cx: Cx<'_>, options: &Options<'_>, positional: Value) -> Result<Map> {
    let is_pair = |name: &str| ["arg", "argjson", "slurpfile", "rawfile"].contains(&name);
    let pairs: Vec<_> = options.given.iter().filter(|(name, _)| is_pair(name)).collect();
    let mut named = Map::new();
    for [(flag, name), (_, word)] in pairs.as_chunks().0 {
        let name = text(name.to_vec())?;
        let value = match *flag {
            _ if named.contains_key(&name) => continue,
            "arg" => text(word.to_vec())?.into(),
            "argjson" => json_argument(cx, flag, word)?,
            "rawfile" => read_file(cx, word)?.into(),
            _ => json::parse_all(&read_file(cx, word)?).map(Value::from).map_err(|problem| {
                exit(cx, BAD_USAGE, format_args!("Bad JSON in --{flag} {}: {problem}", show(word)))
            })?,
        };
        named.insert(name.into(), value);
    }
    let arguments = Value::object([("positional", positional), ("named", named.clone().into())]);
    let environment = cx.env.iter().map(|(name, value)| (name, value.as_str().into()));
    named.insert(String::from("ENV").into(), Value::object(environment));
    named.insert(String::from("ARGS").into(), arguments);
    Ok(named)
}

/// Returns the exit status. An error counts only if it is for the last input.
fn run(host: &Host<'_>, main: &Term, options: &Options<'_>, layout: &Layout) -> i32 {
    let (cx, joins, flushes) = (host.cx, options.has("j"), options.has("unbuffered"));
    let (is_raw, is_null) = ((joins || options.has("r")) && !layout.is_ascii, options.has("n"));
    let (mut last_truth, mut failed, mut null) = (None, false, Some(Ok(Value::Null)));
    let end: &[u8] = if joins { b"" } else { b"\n" };
    while !host.inputs.borrow().missed_a_file {
        let mut truth = last_truth;
        let input = match if is_null { null.take() } else { host.inputs.borrow_mut().next(cx) } {
            Some(Ok(input)) => Item::new(input),
            Some(Err(problem)) => {
                cx.warn(format_args!("parse error: {problem}"));
                failed = true;
                break;
            }
            None => break,
        };
        let outcome = Scope { host, top: None }.each(main, input, &mut |Item { value, .. }| {
            let json = || layout.render(&value);
            let text = value.text().filter(|_| is_raw).map_or_else(json, Into::into);
            let put = cx.put(text.as_bytes()).and_then(|()| cx.put(end));
            let flushed = put.and_then(|()| if flushes { cx.flush() } else { Ok(()) });
            truth = Some(value.is_true());
            flushed.map_err(|error| escape::leave(error.into()))
        });
        (failed, last_truth) = (outcome.is_err(), if outcome.is_ok() { truth } else { last_truth });
        let problem = match outcome {
            Err(Error::Paraphrased(text)) => format!(": {text}"),
            Err(Error::Thrown(Value::String(text))) => format!(": {text}"),
            Err(Error::Thrown(other)) => format!(" (not a string): {other}"),
            _ => continue,
        };
        let inputs = &mut *host.inputs.borrow_mut();
        let place = inputs.name.clone().map(|name| format!("{name}:{}", inputs.line()));
        cx.warn(format_args!("error (at {}){problem}", place.as_deref().unwrap_or("<unknown>")));
    }
    match last_truth {
        _ if host.inputs.borrow().missed_a_file => BAD_USAGE,
        _ if failed => FAILED,
        None if options.has("e") => NO_OUTPUT,
        Some(false) if options.has("e") => LAST_WAS_FALSE,
        _ => 0,
    }
}
