//! `getopts`, which reads one option of a script's at each call.

use crate::flow::Outcome;
use crate::shell::Shell;
use crate::syntax::is_name;
use crate::{Bytes, digits, lossy, number};

pub fn getopts(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let [known, name, given @ ..] = &shell.flags(words, "+")?.operands[..] else {
        return shell.fail(2, "usage: getopts optstring name [arg ...]");
    };
    let is_odd = |name: &str| {
        shell.variables.own(name).is_some_and(|found| found.attributes.contains(['r', 'n']))
    };
    shell.refuse_if(
        !is_name(name) || ["OPTIND", "OPTARG", &lossy(name)].into_iter().any(is_odd),
        "`getopts` with a variable that it cannot simply set",
    )?;
    let arguments = if given.is_empty() { shell.script.arguments.clone() } else { given.to_vec() };
    let mut index =
        shell.variables.text("OPTIND").and_then(number).unwrap_or(1).clamp(1, arguments.len() + 1);
    let argument = arguments.get(index - 1).cloned().unwrap_or_default();
    let offset = match shell.script.option_cursor.take() {
        Some((position, word, offset)) if position == index && word == argument => offset,
        Some(_) => return Err(shell.refuse("`getopts` on other arguments while it is inside one")),
        None => 1,
    };
    let Some(&letter) =
        argument.get(offset).filter(|_| argument.starts_with(b"-") && argument != b"--")
    else {
        shell.variables.remove("OPTARG");
        shell.set("OPTIND", digits(index + usize::from(argument == b"--")))?;
        return shell.set_named(name, b"?".into()).map(|_| 1);
    };
    let position = known.iter().position(|byte| *byte == letter && letter != b':');
    let takes_value = position.is_some_and(|position| known.get(position + 1) == Some(&b':'));
    let attached = &argument[offset + 1..];
    let stays = !takes_value && !attached.is_empty();
    index += usize::from(!stays);
    let value = match attached {
        _ if !takes_value => None,
        [] => arguments.get(index - 1).cloned().inspect(|_| index += 1),
        _ => Some(attached.to_vec()),
    };
    let is_wrong = position.is_none() || (takes_value && value.is_none());
    let (result, value) = match (is_wrong, known.starts_with(b":")) {
        (false, _) => (letter, value),
        (true, true) => (if takes_value { b':' } else { b'?' }, Some(vec![letter])),
        (true, false) => (b'?', None),
    };
    if is_wrong && value.is_none() && shell.variables.text("OPTERR") != Some(b"0") {
        let problem = if takes_value { "option requires an argument" } else { "illegal option" };
        shell.print_error(format_args!(
            "{}: {problem} -- {}",
            lossy(&shell.script.name),
            char::from(letter)
        ));
    }
    match value {
        Some(value) => shell.set("OPTARG", value)?,
        None => shell.variables.remove("OPTARG"),
    }
    shell.set("OPTIND", digits(index))?;
    shell.script.option_cursor = stays.then(|| (index, argument.clone(), offset + 1));
    shell.set_named(name, vec![result]).map(|_| 0)
}
