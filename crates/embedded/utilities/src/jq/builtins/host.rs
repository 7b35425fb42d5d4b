//! Builtins that reach the inputs, the environment and stderr.

use jaq_core::native::bome;

use super::{Builtin, native};
use crate::jq::value::{Error, Value, fail};

pub fn all() -> Vec<Builtin> {
    vec![
        native("input", 0, |(context, _)| {
            let input = context.data().host.next_input();
            bome(input.map_or_else(|| fail("No more inputs"), |input| input.map_err(Error::str)))
        }),
        native("inputs", 0, |(context, _)| {
            let host = context.data().host;
            let inputs = std::iter::from_fn(move || host.next_input());
            Box::new(inputs.map(|input| input.map_err(|problem| Error::str(problem).into())))
        }),
        native("input_filename", 0, |(context, _)| {
            bome(Ok(context.data().host.input_place().map_or(Value::Null, |(name, _)| name.into())))
        }),
        native("input_line_number", 0, |(context, _)| {
            bome(Ok(context.data().host.input_place().map_or(0, |(_, line)| line).into()))
        }),
        native("env", 0, |(context, _)| bome(Ok(context.data().host.environment()))),
        native("_print_error", 0, |(context, input)| {
            context.data().host.print_error(&input.to_text());
            bome(Ok(input))
        }),
        native("_require_utc", 0, |(context, input)| {
            context.data().host.require_utc();
            bome(Ok(input))
        }),
    ]
}
