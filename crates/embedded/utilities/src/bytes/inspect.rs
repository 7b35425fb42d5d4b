//! hexdump and strings.

use crate::context::{Cx, Result, invalid_if, refuse, refuse_if};
use crate::format::{is_printable, printable};
use crate::options::{Options, c_number, size};
use crate::streams::{each_input, require_plain_operands};

const ROW_BYTES: usize = 16;

struct Dump<'a> {
    cx: Cx<'a>,
    canonical: bool,
    squeezes: bool,
    offset: usize,
    previous: Vec<u8>,
    is_repeating: bool,
}

impl Dump<'_> {
    fn row(&mut self, row: Vec<u8>) -> Result {
        let (cx, offset) = (self.cx, self.offset);
        let repeats = self.squeezes && row == self.previous;
        if repeats {
            cx.put(if self.is_repeating { b"" } else { b"*\n" })?;
        } else if self.canonical {
            let half = |half: &[u8]| half.iter().map(|byte| format!(" {byte:02x}")).collect();
            let hex = row.chunks(8).map(half).collect::<Vec<String>>().join(" ");
            writeln!(cx, "{offset:08x} {hex:49}  |{}|", printable(&row))?;
        } else {
            let word = |pair: &[u8]| format!(" {:02x}{:02x}", pair.get(1).unwrap_or(&0), pair[0]);
            writeln!(cx, "{offset:07x}{:40}", String::from_iter(row.chunks(2).map(word)))?;
        }
        (self.offset, self.is_repeating, self.previous) = (offset + row.len(), repeats, row);
        Ok(())
    }
}

pub fn hexdump(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "C|canonical v|no-squeezing n|length= s|skip=")?;
    refuse_if(options.values("C").len() > 1, "-C twice")?;
    refuse_if(
        options.last(&["s", "n"]).is_some() && options.operands.len() > 1,
        "-s or -n with several files",
    )?;
    options.at_most_one(&["n"]).and(options.at_most_one(&["s"]))?;
    require_plain_operands(cx, &options.operands, false)?;
    let amount = |name| match options.value(name) {
        Some([b'0', _, ..] | [.., b'b']) => refuse("a count in blocks, octal or hexadecimal"),
        other => other.map(size).transpose(),
    };
    let (skip, mut left) = (amount("s")?.unwrap_or(0), amount("n")?.unwrap_or(usize::MAX));
    refuse_if(left == 0, "-n 0")?;
    let (canonical, squeezes) = (options.has("C"), !options.has("v"));
    let mut dump =
        Dump { cx, canonical, squeezes, offset: 0, previous: Vec::new(), is_repeating: false };
    let mut row = Vec::new();
    each_input(cx, &options.inputs(), |_, input| {
        refuse_if(skip > 0 && input.is_pipe(), "-s on a pipe")?;
        while dump.offset < skip {
            let Some(chunk) = input.chunk_up_to(skip - dump.offset)? else { return Ok(()) };
            dump.offset += chunk.len();
        }
        while left > 0 {
            let Some(chunk) = input.chunk_up_to(left.min(ROW_BYTES - row.len()))? else { break };
            left -= chunk.len();
            row.extend_from_slice(chunk);
            if row.len() == ROW_BYTES {
                dump.row(std::mem::take(&mut row))?;
            }
        }
        Ok(())
    })?;
    refuse_if(dump.offset < skip && cx.status.get() == 0, "-s beyond the end of the input")?;
    if !row.is_empty() {
        dump.row(row)?;
    }
    if dump.offset > 0 {
        writeln!(cx, "{:01$x}", dump.offset, if canonical { 8 } else { 7 })?;
    }
    Ok(())
}

pub fn strings(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "# a|all n|bytes=")?;
    options.at_most_one(&["n", "#"])?;
    require_plain_operands(cx, &options.operands, false)?;
    let least = options.last(&["n", "#"]).map_or(Ok(4), |(_, text)| c_number(text))? as usize;
    invalid_if(least == 0, "invalid minimum string length 0")?;
    each_input(cx, &options.inputs(), |_, input| {
        let mut run = Vec::new();
        while let Some(chunk) = input.chunk()? {
            for &byte in chunk {
                if is_printable(byte) || byte == b'\t' {
                    run.push(byte);
                    continue;
                }
                if run.len() >= least {
                    cx.put_line(&run, b'\n')?;
                }
                run.clear();
            }
        }
        if run.len() >= least {
            cx.put_line(&run, b'\n')?;
        }
        Ok(())
    })
}
