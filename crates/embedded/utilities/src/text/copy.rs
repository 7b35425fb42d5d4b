//! cat, tee, nl, tac and rev.

use std::io::Write;

use crate::context::{Cx, Result, invalid, refuse, refuse_if, show};
use crate::format::{Conversion, chars};
use crate::options::Options;
use crate::paths::identity;
use crate::streams::{Input, Output, chomp, each_input, require_plain_operands};

pub fn cat(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "A|show-all b|number-nonblank e E|show-ends n|number s|squeeze-blank t T|show-tabs u v|show-nonprinting",
    )?;
    let any = |names: &[&str]| options.last(names).is_some();
    let (ends, tabs, controls) =
        (any(&["A", "e", "E"]), any(&["A", "t", "T"]), any(&["A", "e", "t", "v"]));
    let (all, nonblank, squeeze) = (any(&["n"]), any(&["b"]), any(&["s"]));
    let (mut number, mut at_start, mut after_blank) = (0_u64, true, false);
    let output = cx.stdout_file();
    each_input(cx, &options.inputs(), |name, input| {
        let found = output.and_then(|_| input.metadata());
        if found.is_some_and(|found| found.len() > 0 && Some(identity(&found)) == output) {
            cx.fail(format_args!("{}: input file is output file", show(name)));
            return Ok(());
        } else if options.given.is_empty() {
            return input.copy_out();
        }
        while let Some(line) = input.raw_line(b'\n')? {
            let blank = at_start && line == b"\n";
            if std::mem::replace(&mut after_blank, blank) && blank && squeeze {
                continue;
            }
            if at_start && if nonblank { !blank } else { all } {
                number += 1;
                write!(cx, "{number:6}\t")?;
            }
            at_start = line.ends_with(b"\n");
            let is_parted = options.operands.len() > 1 && line.ends_with(b"\r");
            refuse_if(is_parted && ends && !controls, "-E on a file that ends in CR")?;
            if !(ends || tabs || controls) {
                cx.put(line)?;
                continue;
            }
            for (at, &byte) in line.iter().enumerate() {
                match byte {
                    b'\n' if ends => cx.put(b"$\n")?,
                    b'\t' if tabs => cx.put(b"^I")?,
                    b'\r' if ends && &line[at + 1..] == b"\n" => cx.put(b"^M")?,
                    _ if controls && !matches!(byte, b'\n' | b'\t') => {
                        cx.put(visible(byte).as_bytes())?
                    }
                    _ => cx.put(&[byte])?,
                }
            }
        }
        Ok(())
    })
}

fn visible(byte: u8) -> String {
    match byte {
        128.. => format!("M-{}", visible(byte - 128)),
        0..32 | 127 => format!("^{}", char::from(byte ^ 64)),
        _ => char::from(byte).into(),
    }
}

pub fn tee(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "a|append i|ignore-interrupts")?;
    let open = |name: &&[u8]| cx.check("", name, Output::open(cx, name, options.has("a")));
    let mut outputs: Vec<_> = options.operands.iter().filter_map(open).collect();
    outputs.push(Output::Stdout(cx));
    let mut input = Input::open(cx, b"-")?;
    while let Some(chunk) = input.chunk()? {
        for output in &mut outputs {
            output.write_all(chunk)?;
            output.flush()?;
        }
    }
    Ok(())
}

pub fn nl(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "b|body-numbering= n|number-format= w|number-width= s|number-separator= v|starting-line-number= i|line-increment=",
    )?;
    options.at_most_one(&["b"]).and(options.at_most_one(&["n"]))?;
    let style = match options.value("b").unwrap_or(b"t") {
        [style @ (b'a' | b't' | b'n')] => *style,
        other => return refuse(format!("-b {}", show(other))),
    };
    let flags = match options.value("n").unwrap_or(b"rn") {
        b"ln" => vec![b'-'],
        b"rn" => vec![],
        b"rz" => vec![b'0'],
        _ => return invalid("invalid line numbering format"),
    };
    let width = usize::from(options.number("w")?.map_or(6, std::num::NonZeroU16::get));
    let layout = Conversion { flags, width, precision: None };
    let separator = options.value("s").unwrap_or(b"\t");
    let (first, step) =
        (options.number::<i32>("v")?.unwrap_or(1), options.number::<i32>("i")?.unwrap_or(1));
    let (mut number, mut in_body) = (f64::from(first), true);
    each_input(cx, &options.inputs(), |_, input| {
        while let Some(mut line) = input.line(b'\n')? {
            if matches!(line, br"\:" | br"\:\:" | br"\:\:\:") {
                (number, in_body, line) = (f64::from(first), line.len() == 4, b"");
            } else if in_body && (style == b'a' || (style == b't' && !line.is_empty())) {
                cx.put(&layout.number(b'd', number))?;
                cx.put(separator)?;
                number += f64::from(step);
            } else {
                cx.put(&vec![b' '; layout.width + separator.len()])?;
            }
            cx.put_line(line, b'\n')?;
        }
        Ok(())
    })
}

pub fn tac(cx: Cx<'_>) -> Result {
    let names = Options::parse(cx, "")?.inputs();
    refuse_if(names.iter().filter(|name| **name == b"-").count() > 1, "standard input twice")?;
    each_input(cx, &names, |_, input| {
        Ok(input
            .all()?
            .split_inclusive(|&byte| byte == b'\n')
            .rev()
            .try_for_each(|line| cx.put(line))?)
    })
}

pub fn rev(cx: Cx<'_>) -> Result {
    let (utf8, options) = (cx.is_utf8(), Options::parse(cx, "")?);
    require_plain_operands(cx, &options.operands, false)?;
    each_input(cx, &options.inputs(), |_, input| {
        while let Some(line) = input.raw_line(b'\n')? {
            let text = chomp(line, b'\n');
            let is_text = text.is_ascii() || (utf8 && str::from_utf8(text).is_ok());
            refuse_if(!is_text || text.contains(&0), "bytes that are not text in this locale")?;
            chars(text, utf8).collect::<Vec<_>>().iter().rev().try_for_each(|one| cx.put(one))?;
            cx.put(&line[text.len()..])?;
        }
        Ok(())
    })
}
