//! Builtins that reach the inputs, the environment and stderr.

use crate::context::Stop;
use crate::jq::escape::{leave, refuse};
use crate::jq::value::{Error, Value, fail};

natives! {
    (host) "input" => |_input| host.next_input().map_or_else(|| fail("break"), |next| next.map_err(Error::paraphrased)),
    (host) "input_filename" => |_input| Ok(host.file_name().map_or(Value::Null, Value::from)),
    (host) "input_line_number" => |_input| Ok(host.line().into()),
    (host) "env" => |_input| Ok(crate::jq::environment(host.cx)),
    (host) "_print_error" => |input| {
        host.cx.put_error(input.to_text().as_bytes());
        Ok(input)
    },
    "halt" => |_input| leave(Stop::Exit(0)),
    (host) "halt_error" => |input, status| {
        let Some(status) = status.float() else { return input.fail("halt_error/1: number required") };
        if !(0.0..=f64::from(i32::MAX)).contains(&status) {
            refuse(format_args!("the exit status {status}"));
        }
        match input {
            Value::Null => {}
            Value::String(text) => host.cx.put_error(text.as_bytes()),
            other => host.cx.put_error(format!("{other}\n").as_bytes()),
        }
        leave(Stop::Exit(status as i32 & 0xff))
    },
}
