//! awk: POSIX's language, with gawk's common additions.

mod builtins;
mod eval;
mod expression;
mod lexer;
mod machine;
mod program;
mod record;
mod redirect;
mod tree;
mod value;

use machine::Machine;
use tree::Special;
use value::Value;

use crate::context::{Cx, Result, Stop, refuse, refuse_if, show};
use crate::options::Options;
use crate::streams::Input;

pub fn awk(cx: Cx<'_>) -> Result {
    let mut options = Options::parse(cx, "+ F|field-separator= v|assign= f|file=")?;
    let mut text = Vec::new();
    for name in options.values("f") {
        let exists = |suffix: &[u8]| cx.stat(&[name, suffix].concat(), true).is_ok();
        refuse_if(!exists(b"") && exists(b".awk"), "-f without the file's suffix")?;
        text.extend(Input::require(cx, name)?.all()?);
        // A rule cannot go on in the next file. If one does, this makes it a syntax error.
        text.extend(b"\nBEGIN {}\n");
    }
    if !options.has("f") {
        text = options.required()?[0].to_vec();
        options.operands.remove(0);
    }
    // gawk's grammar is wider than ours, so the mistake may not be the user's.
    let program = program::parse(&text, cx.is_utf8()).or_else(|stop| match stop {
        Stop::Invalid(why) => refuse(format!("a program that it cannot parse: {why}")),
        other => Err(other),
    })?;
    let mut machine = Machine::new(cx, &program, &options.operands);
    for &(name, value) in &options.given {
        match name {
            "F" => {
                machine.set_global(Special::Fs as usize, Value::text(&lexer::unescape(value)))?
            }
            "v" if !machine.assign_argument(value)? => {
                return refuse(format!("the assignment -v {}", show(value)));
            }
            _ => {}
        }
    }
    let outcome = machine.run().or_else(|stop| machine.flush().and(Err(stop)));
    let closed = machine.close_all();
    outcome.and(closed)
}
