//! tar: its command line.

use super::job::Job;
use crate::context::{Cx, Result, invalid, refuse, refuse_if};
use crate::glob::globs;
use crate::options::Options;
use crate::paths::join;

const OPTIONS: &str = "c|create x|extract|get t|list f|file= C|directory= z|gzip|gunzip a|auto-compress v|verbose O|to-stdout
    T|files-from= h|dereference p|preserve-permissions m|touch exclude= strip-components= wildcards no-same-owner overwrite";

/// `tar czf NAME …` as `tar -c -z -f NAME …`.
fn with_dashes(args: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let Some((letters, rest)) = args.split_first().filter(|(first, _)| !first.starts_with(b"-"))
    else {
        return args.to_vec();
    };
    let (mut words, mut rest) = (Vec::new(), rest.iter().cloned());
    for letter in letters {
        words.push(vec![b'-', *letter]);
        words.extend(if b"fCT".contains(letter) { rest.next() } else { None });
    }
    words.into_iter().chain(rest).collect()
}

pub fn tar(cx: Cx<'_>) -> Result {
    let args = with_dashes(cx.args);
    let options = Options::parse_from(&args, OPTIONS)?;
    options.at_most_one(&["f"])?;
    refuse_if(options.values("v").len() > 1 && !options.has("t"), "-v twice")?;
    refuse_if(args.iter().any(Vec::is_empty), "an empty name")?;
    let (mut directory, mut members) = (Vec::new(), Vec::new());
    for arg in &args {
        let is_here = |text: &[u8]| arg.as_ptr_range().contains(&text.as_ptr());
        match options.given.iter().find(|(_, value)| is_here(value)) {
            Some(("C", dir)) => {
                directory = if dir.starts_with(b"/") { dir.to_vec() } else { join(&directory, dir) }
            }
            Some(("T", list)) => {
                let list = crate::streams::Input::require(cx, list)?.all()?;
                let is_special = |name: &[u8]| name.starts_with(b"-") || name.contains(&b'\\');
                for name in list.split(|&byte| byte == b'\n').filter(|name| !name.is_empty()) {
                    refuse_if(is_special(name), "options or escapes in a list of names")?;
                    members.push((directory.clone(), name.to_vec()));
                }
            }
            Some(("exclude", _)) if options.has("c") && !members.is_empty() => {
                return refuse("--exclude after the names, where it has no effect");
            }
            _ if arg == b"--wildcards" && !members.is_empty() => {
                return refuse("--wildcards after the names");
            }
            _ if options.operands.iter().any(|operand| is_here(operand)) => {
                members.push((directory.clone(), arg.clone()))
            }
            _ => {}
        }
    }
    if !directory.is_empty() {
        cx.check("", &directory, cx.list(&directory)).ok_or(crate::context::Stop::Exit(2))?;
    }
    let is_trailing = members.last().is_some_and(|(last, _)| *last != directory);
    refuse_if(is_trailing && options.has("c"), "-C after the last name")?;
    let archive = options.value("f").unwrap_or(b"-");
    let is_remote = archive.iter().find(|byte| matches!(byte, b':' | b'/')) == Some(&b':');
    refuse_if(is_remote, "an archive on another host")?;
    if options.has("a")
        && ![".tar", ".gz", ".tgz"].iter().any(|suffix| archive.ends_with(suffix.as_bytes()))
    {
        return refuse("compression other than gzip");
    }
    let modes = ["c", "x", "t"].map(|mode| options.has(mode));
    let excluded = globs(&options.values("exclude"), cx.is_utf8());
    match modes {
        [true, false, false] => {
            super::pack::create(&Job { cx, options, archive, members, directory, excluded })
        }
        [false, extracts, lists] if extracts != lists => {
            super::unpack::read(&Job { cx, options, archive, members, directory, excluded })
        }
        _ => invalid("you must specify one of -c, -t and -x"),
    }
}
