//! install.

use crate::context::{Cx, Result, Stop, invalid, refuse_if, show};
use crate::files::mode::ModeChange;
use crate::options::Options;
use crate::paths::{base_name, dir_name, identity, join};

fn run(cx: Cx<'_>, words: &[&[u8]]) -> Result {
    match cx.spawn(&Vec::from_iter(words.iter().map(|word| word.to_vec())))? {
        0 => Ok(()),
        _ => Err(Stop::Exit(1)),
    }
}

pub fn install(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "c d|directory D m|mode= t|target-directory=")?;
    let bits =
        ModeChange::parse(options.value("m").unwrap_or(b"755"))?.apply(0, options.has("d"), 0);
    let set_mode = |name: &[u8]| run(cx, &[b"chmod", format!("{bits:o}").as_bytes(), b"--", name]);
    let make_directory = |name: &[u8]| run(cx, &[b"mkdir", b"-p", b"--", name]);
    let operands = options.required()?;
    if options.has("d") {
        let is_symbolic = options.value("m").is_some_and(|mode| !mode[0].is_ascii_digit());
        refuse_if(is_symbolic, "-d with a mode in letters")?;
        let made = operands.iter().map(|name| make_directory(name).and_then(|()| set_mode(name)));
        return made.collect::<Vec<_>>().into_iter().collect();
    }
    let (target, sources) = match (options.value("t"), operands) {
        (Some(target), sources) => (target, sources),
        (None, [sources @ .., target]) if !sources.is_empty() => (*target, sources),
        _ => return invalid("missing destination file operand"),
    };
    let needs_directory = options.has("t") || sources.len() > 1 || target.ends_with(b"/");
    if options.has("D") && (options.has("t") || !needs_directory) {
        make_directory(if needs_directory { target } else { dir_name(target) })?;
    }
    if needs_directory && !cx.is_dir(target) {
        return invalid(format!("target '{}' is not a directory", show(target)));
    }
    for source in sources {
        let copy =
            if cx.is_dir(target) { join(target, base_name(source)) } else { target.to_vec() };
        let Some(found) = cx.check("cannot stat", source, cx.stat(source, true)) else { continue };
        let is_link = cx.stat(source, false).is_ok_and(|own| own.is_symlink());
        refuse_if(
            is_link && cx.stat(&copy, false).is_ok_and(|old| old.is_symlink()),
            "a link onto a link",
        )?;
        if found.is_dir() {
            cx.fail(format_args!("omitting directory '{}'", show(source)));
        } else if cx.stat(&copy, false).is_ok_and(|old| identity(&old) == identity(&found)) {
            cx.fail(format_args!("'{}' and '{}' are the same file", show(source), show(&copy)));
        } else {
            // The old file is replaced, so that its other links keep their content.
            if cx.stat(&copy, false).is_ok() {
                cx.root.remove_file(cx.path(&copy))?;
            }
            run(cx, &[b"cp", b"--", source, &copy])?;
            set_mode(&copy)?;
        }
    }
    Ok(())
}
