//! install.

use super::copy::pairs;
use super::mode::ModeChange;
use crate::context::{Cx, Result, Stop, refuse_if, show};
use crate::options::Options;
use crate::paths::{dir_name, identity};
use crate::streams::is_device;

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
    let make_directory =
        |name: &[u8]| run(cx, &[b"sh", b"-c", br#"umask 022; mkdir -p -- "$0""#, name]);
    options.at_most_one(&["d", "t"])?;
    let operands = options.required()?;
    if options.has("d") {
        let is_symbolic = options.value("m").is_some_and(|mode| !mode[0].is_ascii_digit());
        refuse_if(is_symbolic, "-d with a mode in letters")?;
        let made = operands.iter().map(|name| make_directory(name).and_then(|()| set_mode(name)));
        return made.collect::<Vec<_>>().into_iter().collect();
    }
    match (options.has("D"), options.value("t"), operands) {
        (true, Some(directory), _) => make_directory(directory)?,
        (true, None, [_, target]) if !target.ends_with(b"/") => make_directory(dir_name(target))?,
        _ => {}
    }
    for (source, copy) in pairs(cx, &options)? {
        let old = cx.stat(&copy, false).ok();
        if !is_device(source) {
            let Some(found) = cx.check("cannot stat", source, cx.stat(source, true)) else {
                continue;
            };
            let is_link = cx.stat(source, false).is_ok_and(|own| own.is_symlink());
            refuse_if(
                is_link && old.as_ref().is_some_and(|old| old.is_symlink()),
                "a link onto a link",
            )?;
            if found.is_dir() {
                cx.fail(format_args!("omitting directory '{}'", show(source)));
                continue;
            } else if old.as_ref().map(identity) == Some(identity(&found)) {
                cx.fail(format_args!("'{}' and '{}' are the same file", show(source), show(&copy)));
                continue;
            }
        }
        // The old file is replaced, so that its other links keep their content.
        let vacated = old.map_or(Ok(()), |_| cx.root.remove_file(cx.path(&copy)));
        if cx.check("cannot remove", &copy, vacated).is_some() {
            run(cx, &[b"cp", b"--", source, &copy])?;
            set_mode(&copy)?;
        }
    }
    Ok(())
}
