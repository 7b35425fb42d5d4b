//! Builtins that reach the inputs, stderr and the exit status.

use crate::context::Stop;
use crate::jq::escape::{leave, refuse};
use crate::jq::value::{Error, Value};

natives! {
    (host) "_next_input" => |_input| host.inputs.borrow_mut().next(host.cx).into_iter().collect::<Result<_, _>>().map_err(Error::Paraphrased),
    (host) "input_filename" => |_input| Ok(host.inputs.borrow().name.clone().map_or(Value::Null, Value::from)),
    (host) "input_line_number" => |_input| Ok(host.inputs.borrow_mut().line().into()),
    (host) "_print_error" => |input| {
        host.cx.put_error(input.to_text().as_bytes());
        Ok(input)
    },
    (host) "_exit" => |_input, status| match status.float() {
        Some(_) if host.inputs.borrow().missed_a_file => leave(Stop::Exit(crate::jq::BAD_USAGE)),
        Some(status @ 0.0..=2e9) => leave(Stop::Exit(status as i32 & 0xff)),
        _ => refuse(format_args!("the exit status {status}")),
    },
}
