//! shuf.

use std::collections::HashMap;
use std::io::{self, Write};

use runward_workspace::Errno;

use crate::context::{Cx, Result, invalid, invalid_if, show};
use crate::options::{Options, number};
use crate::streams::{Input, Output};

fn random_below(bound: u64) -> io::Result<u64> {
    let random = getrandom::u64().map_err(|_| Errno::IO)?;
    Ok(((u128::from(random) * u128::from(bound)) >> 64) as u64)
}

/// The first number and how many there are.
fn range(text: &[u8]) -> Result<(u64, u64)> {
    if let [low, high] = text.split(|byte| *byte == b'-').collect::<Vec<_>>()[..]
        && let (low, high) = (number::<u64>(low)?, number::<u64>(high)?)
        && let Some(count) = high.checked_add(1).and_then(|end| end.checked_sub(low))
    {
        return Ok((low, count));
    }
    invalid(format!("invalid input range: '{}'", show(text)))
}

pub fn shuf(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "e|echo i|input-range= n|head-count= o|output= r|repeat z|zero-terminated",
    )?;
    let (end, numbers) = (options.line_end(), options.value("i").map(range).transpose()?);
    ["i", "n", "o"].iter().try_for_each(|name| options.at_most_one(&[name]))?;
    let mut lines = Vec::new();
    match (numbers, options.has("e"), options.operands.len()) {
        (Some(_), false, 0) => {}
        (None, true, _) => lines.extend(options.operands.iter().map(|word| word.to_vec())),
        (None, false, 0 | 1) if options.number("n")? == Some(0_u64) => {}
        (None, false, 0 | 1) => {
            let mut input = Input::require(cx, options.inputs()[0])?;
            while let Some(line) = input.line(end)? {
                lines.push(line.to_vec());
            }
        }
        _ => return invalid("extra operand"),
    }
    let (count, repeats) =
        (numbers.map_or(lines.len() as u64, |(_, count)| count), options.has("r"));
    let wanted =
        options.number("n")?.unwrap_or(u64::MAX).min(if repeats { u64::MAX } else { count });
    invalid_if(count == 0 && wanted > 0, "no lines to repeat")?;
    let mut output = Output::require(cx, options.value("o"))?;
    // Only the swaps are stored, so that a few out of a huge range cost little.
    let mut swapped = HashMap::new();
    for turn in 0..wanted {
        let chosen = if repeats {
            random_below(count)?
        } else {
            let place = turn + random_below(count - turn)?;
            let displaced = swapped.get(&turn).copied().unwrap_or(turn);
            swapped.insert(place, displaced).unwrap_or(place)
        };
        match numbers {
            Some((first, _)) => write!(output, "{}", first + chosen)?,
            None => output.write_all(&lines[chosen as usize])?,
        }
        output.write_all(&[end])?;
    }
    Ok(output.flush()?)
}
