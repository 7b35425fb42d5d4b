//! cmp.

use std::io::Read;

use crate::context::{Cx, Result, Stop, invalid, refuse, refuse_if, show};
use crate::options::{Options, size};
use crate::streams::Input;

pub fn cmp(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "s|quiet|silent l|verbose n|bytes=")?;
    let names = match options.operands[..] {
        [] => return invalid("missing operand"),
        [only] => [only, b"-"],
        [left, right] => [left, right],
        _ => return refuse("offsets to skip"),
    };
    options.at_most_one(&["s", "l"]).and(options.at_most_one(&["n"]))?;
    refuse_if(names == [b"-"; 2], "standard input as both files")?;
    refuse_if(options.value("n").is_some_and(|it| it.ends_with(b"b")), "a count in blocks")?;
    refuse_if(names.iter().all(|name| cx.is_dir(name)), "two directories")?;
    let (quiet, lists) = (options.has("s"), options.has("l"));
    let open = |name| {
        if quiet { Input::open(cx, name).or(Err(Stop::Exit(2))) } else { Input::require(cx, name) }
    };
    let mut inputs = [open(names[0])?, open(names[1])?];
    let mut left = options.value("n").map_or(Ok(i64::MAX as usize), size)? as u64;
    let width = inputs
        .iter_mut()
        .filter_map(|input| Some(input.regular()?.limit()))
        .fold(left, u64::min)
        .to_string()
        .len();
    let (mut position, mut line, mut blocks) = (0, 1, [Vec::new(), Vec::new()]);
    loop {
        for (input, block) in inputs.iter_mut().zip(&mut blocks) {
            block.clear();
            input.take(left.min(crate::context::BUFFER_BYTES as u64)).read_to_end(block)?;
        }
        for (one, other) in blocks[0].iter().zip(&blocks[1]) {
            position += 1;
            if one != other {
                cx.status.set(1);
                if lists {
                    writeln!(cx, "{position:width$} {one:3o} {other:3o}")?;
                    continue;
                }
                if !quiet {
                    let unit = if cx.is_utf8_for("LC_MESSAGES") { "byte" } else { "char" };
                    cx.put(&names.join(&b' '))?;
                    writeln!(cx, " differ: {unit} {position}, line {line}")?;
                }
                return Ok(());
            }
            line += u64::from(*one == b'\n');
        }
        if blocks[0].len() != blocks[1].len() {
            if !quiet {
                cx.warn(format_args!(
                    "EOF on {} after byte {position}",
                    show(names[usize::from(blocks[1].len() < blocks[0].len())])
                ));
            }
            return Err(Stop::Exit(1));
        }
        if blocks[0].is_empty() {
            return Ok(());
        }
        left -= blocks[0].len() as u64;
    }
}
