//! xxd.

use std::io::{self, Read, Write};

use crate::context::{Cx, Result, refuse, refuse_if, show};
use crate::format::{printable, take_radix};
use crate::options::{Options, c_number};
use crate::streams::{Input, Output, require_plain_operands};

pub fn xxd(cx: Cx<'_>) -> Result {
    let shorten = |arg: &Vec<u8>| {
        if matches!(&arg[..], b"-ps" | b"-plain") { b"-p".to_vec() } else { arg.clone() }
    };
    let args: Vec<_> = cx.args.iter().map(shorten).collect();
    let options = Options::parse_from(&args, "+ p r u b c= g= l= s=")?;
    // xxd reads `-rp` as `-r`.
    let is_cluster = |arg: &Vec<u8>| matches!(arg[..], [b'-', b'p' | b'r' | b'u' | b'b', _, ..]);
    refuse_if(args.iter().any(is_cluster), "options that are run together")?;
    refuse_if(options.operands.len() > 2, "more than two operands")?;
    options.at_most_one(&["p", "b"])?;
    require_plain_operands(cx, &options.operands, true)?;
    let setting = |name: &str, default: u64| options.value(name).map_or(Ok(default), c_number);
    let (plain, binary) = (options.has("p"), options.has("b"));
    let (skip, limit) = (setting("s", 0)?, setting("l", u64::MAX)?);
    let usual = if binary { 6 } else { 16 };
    let columns = match setting("c", if plain { 30 } else { usual })? {
        0 if plain => u64::MAX,
        columns if plain || (1..=256).contains(&columns) => columns,
        _ => return refuse("this number of columns"),
    };
    let group = Some(setting("g", if binary { 1 } else { 2 })?)
        .filter(|&group| group > 0)
        .unwrap_or(columns) as usize;
    if options.has("r") && (options.operands.len() > 1 || options.last(&["s", "b", "c"]).is_some())
    {
        return refuse("-r with an output file, -s, -b or -c");
    }
    let mut input =
        Input::require(cx, options.inputs()[0]).or(Err(crate::context::Stop::Exit(2)))?;
    if options.has("r") {
        return revert(cx, &mut input, plain);
    }
    let target = options.operands.get(1).copied().filter(|name| *name != b"-");
    let mut output = Output::require(cx, target).or(Err(crate::context::Stop::Exit(3)))?;
    let skipped = io::copy(&mut (&mut input).take(skip), &mut io::sink())?;
    refuse_if(skipped < skip && input.is_pipe(), "-s beyond the end of a pipe")?;
    let (mut input, mut offset, mut row) = (input.take(limit), skip, Vec::new());
    let spell = |byte: &u8| match (binary, options.has("u")) {
        (true, _) => format!("{byte:08b}"),
        (_, true) => format!("{byte:02X}"),
        _ => format!("{byte:02x}"),
    };
    while (&mut input).take(columns).read_to_end(&mut row)? > 0 {
        if plain {
            writeln!(output, "{}", row.iter().map(spell).collect::<String>())?;
        } else {
            let digits: String = row
                .chunks(group)
                .map(|group| group.iter().map(spell).collect::<String>() + " ")
                .collect();
            let width = columns as usize * spell(&0).len() + (columns as usize).div_ceil(group);
            writeln!(output, "{offset:08x}: {digits:width$} {}", printable(&row))?;
        }
        offset += row.len() as u64;
        row.clear();
    }
    output.write_all(if columns == u64::MAX && offset == skip { b"\n" } else { b"" })?;
    Ok(output.flush()?)
}

fn revert(cx: Cx<'_>, input: &mut Input<'_>, plain: bool) -> Result {
    let (mut digits, mut written) = (Vec::new(), 0);
    while let Some(mut line) = input.line(b'\n')? {
        if !plain && !line.is_empty() {
            let colon = memchr::memchr(b':', line)
                .filter(|&colon| usize::from_str_radix(&show(&line[..colon]), 16) == Ok(written));
            let Some(colon) = colon else {
                return refuse("-r on lines whose offsets do not follow one another");
            };
            line = &line[colon + 1..];
            line = &line[..memchr::memmem::find(line, b"  ").unwrap_or(line.len())];
        }
        digits.extend(line.iter().filter(|byte| !byte.is_ascii_whitespace()));
        refuse_if(!digits.iter().all(u8::is_ascii_hexdigit), "-r on text that is not hexadecimal")?;
        let bytes: Vec<u8> =
            digits.chunks_exact(2).filter_map(|mut pair| take_radix(&mut pair, 16, 2)).collect();
        refuse_if(!plain && bytes.len() > 16, "-r on lines of more than 16 bytes")?;
        digits.drain(..bytes.len() * 2);
        written += bytes.len();
        cx.put(&bytes)?;
    }
    Ok(())
}
