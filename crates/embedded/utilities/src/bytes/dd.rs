//! dd. Blocks are always filled, as with `iflag=fullblock`.

use std::io::{self, BufWriter, Seek, SeekFrom, Write};

use runward_workspace::OpenOptions;

use crate::context::{Cx, Result, Stop, refuse, refuse_if, show};
use crate::options::size;
use crate::streams::{Input, Output, is_device};

struct Plan<'a> {
    source: &'a [u8],
    target: Option<&'a [u8]>,
    block: usize,
    count: usize,
    skip: usize,
    seek: usize,
    truncates: bool,
    reports: bool,
}

fn plan(cx: Cx<'_>) -> Result<Plan<'_>> {
    let mut plan = Plan {
        source: b"/dev/stdin",
        target: None,
        block: 512,
        count: usize::MAX,
        skip: 0,
        seek: 0,
        truncates: true,
        reports: true,
    };
    for word in cx.args {
        let unknown = || refuse(format!("the operand {}", show(word)));
        let amount = |text: &[u8]| match size(text) {
            // After `count`, `skip` and `seek`, a final B counts bytes rather than blocks.
            Ok(amount) if word.starts_with(b"bs=") || !text.ends_with(b"B") => Ok(amount),
            _ => unknown(),
        };
        match word.splitn(2, |byte| *byte == b'=').collect::<Vec<_>>()[..] {
            [b"if", name] if name != b"-" => plan.source = name,
            [b"of", name] => plan.target = Some(name),
            [b"bs", text] if amount(text)? > 0 => plan.block = amount(text)?,
            [b"count", text] => plan.count = amount(text)?,
            [b"skip", text] => plan.skip = amount(text)?,
            [b"seek", text] => plan.seek = amount(text)?,
            [b"conv", b"notrunc"] => plan.truncates = false,
            [b"status", b"none"] => plan.reports = false,
            [b"status", b"progress"] | [b"iflag", b"fullblock"] => {}
            _ => unknown().map(drop)?,
        }
    }
    Ok(plan)
}

fn open_target<'a>(cx: Cx<'a>, plan: &Plan<'_>) -> Result<Output<'a>> {
    let is_file = |name: &&[u8]| {
        !is_device(name) && cx.stat(name, true).ok().is_none_or(|found| found.is_file())
    };
    let Some(name) = plan.target.filter(is_file) else {
        return if plan.seek > 0 {
            refuse("seek= on a stream")
        } else {
            Output::require(cx, plan.target)
        };
    };
    let options = OpenOptions { write: true, create: true, ..OpenOptions::default() };
    let mut file = cx.check("failed to open", name, cx.open(name, options)).ok_or(Stop::Exit(1))?;
    let start = plan.seek.saturating_mul(plan.block) as u64;
    if plan.truncates {
        file.set_len(start)?;
    }
    file.seek(SeekFrom::Start(start))?;
    Ok(Output::File(BufWriter::new(file)))
}

fn copy(input: &mut Input<'_>, output: &mut dyn Write, most: usize) -> Result<usize> {
    let mut copied = 0;
    while let Some(chunk) = input.chunk_up_to(most - copied)? {
        output.write_all(chunk)?;
        copied += chunk.len();
    }
    Ok(output.flush().map(|()| copied)?)
}

pub fn dd(cx: Cx<'_>) -> Result {
    let plan = plan(cx)?;
    let overtakes = plan.target == Some(plan.source) && plan.seek > plan.skip;
    refuse_if(overtakes, "writing ahead of what is read in one file")?;
    refuse_if(plan.target.is_some() && cx.is_dir(plan.source), "a directory as input")?;
    let mut input = Input::require(cx, plan.source)?;
    let mut output = open_target(cx, &plan)?;
    copy(&mut input, &mut io::sink(), plan.skip.saturating_mul(plan.block))?;
    let bytes = copy(&mut input, &mut output, plan.count.saturating_mul(plan.block))?;
    if plan.reports {
        let records =
            format!("{}+{} records", bytes / plan.block, u8::from(bytes % plan.block > 0));
        cx.put_error(format!("{records} in\n{records} out\n{bytes} bytes copied\n").as_bytes());
    }
    Ok(())
}
