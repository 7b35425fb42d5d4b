//! Recursive removal: whether the target could be somebody's work.

use std::path::{Component, Path};

use super::{Call, REMOVAL};
use crate::places::{FRESH, FRESH_ELSEWHERE, HOME, MAX_PATH_BYTES, as_path, is_unknown, resolve};
use crate::system::HERE;
use crate::types::{Context, Finding};
use crate::words::{Arg, has_option, has_short, has_word, is_flag, operands};

#[rustfmt::skip]
const BUILD_FOLDERS: &[&str] = &[
    "node_modules", "target", "build", "_build", "dist", "out", "obj", "coverage", "htmlcov",
    "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox",
    ".eggs", ".venv", "venv", ".ipynb_checkpoints", ".cache", ".gradle", ".next", ".nuxt",
    ".svelte-kit", ".turbo", ".vite", ".parcel-cache", ".nyc_output", ".dart_tool", ".build",
    ".zig-cache", "zig-out", "CMakeFiles", "DerivedData", ".coverage", ".DS_Store",
];
const BUILD_SUFFIXES: &[&str] = &[".egg-info", ".pyc", ".pyo", ".o", ".class", ".tsbuildinfo"];
const MAX_ALTERNATIVES: usize = 64;
/// What makes `find` run a command.
pub(crate) const FIND_ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];

const UNKNOWN: &str = "recursively removes a target that is known only at run time";
const ATTACHED: &str = "recursively removes files in an attached workspace";
const OUTSIDE: &str = "recursively removes files outside the workspace";

pub(super) fn removes(program: &str) -> bool {
    matches!(program, "rm" | "find" | "rimraf" | "remove-item")
}

pub(crate) fn is_disposable(name: &str) -> bool {
    BUILD_FOLDERS.iter().any(|folder| HERE.same_name(folder, name))
        || BUILD_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || name.starts_with("cmake-build-")
}

pub(super) fn check(call: &Call<'_>, skimming: bool) -> Option<Finding> {
    let args = call.args;
    let mut targets = match call.program {
        _ if call.context.sealed => return None,
        "rm" if !has_option(args, 'r', "recursive") && !has_short(args, 'R') => return None,
        // PowerShell's `rm -Force` has an r in it, but is not a cluster.
        "rm" if args
            .iter()
            .take_while(|arg| arg.text != "--")
            .any(|arg| is_parameter(arg, "-force") && arg.text.len() > 3) =>
        {
            return None;
        }
        "rm" | "rimraf" => operands(args, &[]).into_iter().cloned().collect(),
        "find" if has_word(args, &["-delete"]) => found_paths(args),
        "remove-item" => remove_item_targets(args)?,
        _ => return None,
    };
    if targets.is_empty() && (skimming || call.program == "remove-item") {
        targets.push(Arg::unknown());
    }
    let reason = targets.iter().find_map(|target| {
        let Some(paths) = alternatives(&target.text) else { return Some(UNKNOWN) };
        paths.into_iter().find_map(|text| {
            let target = Arg { text, ..*target };
            call.scope.places.all().find_map(|cwd| objection(&target, cwd, call.context))
        })
    });
    reason.map(|reason| REMOVAL.because(reason))
}

/// PowerShell's parameters ignore case and may be cut short.
fn is_parameter(arg: &Arg, name: &str) -> bool {
    let given = arg.text.split(':').next().unwrap_or_default();
    is_flag(given) && name.get(..given.len()).is_some_and(|start| start.eq_ignore_ascii_case(given))
}

fn remove_item_targets(args: &[Arg]) -> Option<Vec<Arg>> {
    let is_switch = |arg: &Arg, name: &str| arg.text.eq_ignore_ascii_case(name);
    let recurses = args.iter().any(|arg| is_parameter(arg, "-recurse") || is_switch(arg, "/s"));
    if !recurses || args.iter().any(|arg| is_switch(arg, "-whatif")) {
        return None;
    }
    let valued = ["-erroraction", "-ea", "-exclude", "-include", "-filter"];
    let is_path = |(index, arg): &(usize, &Arg)| {
        !is_flag(&arg.text)
            && !["/s", "/q", "/f"].iter().any(|switch| is_switch(arg, switch))
            && (*index == 0 || !valued.iter().any(|name| is_switch(&args[index - 1], name)))
    };
    Some(args.iter().enumerate().filter(is_path).map(|(_, arg)| as_path(arg)).collect())
}

/// The paths that `a/{b,c}` stands for. `None`: too many.
fn alternatives(word: &str) -> Option<Vec<String>> {
    if word.len() > MAX_PATH_BYTES {
        return None;
    }
    let (mut pending, mut paths) = (vec![word.to_owned()], Vec::new());
    while let Some(word) = pending.pop() {
        let group = word.find(',').and_then(|comma| {
            let close = comma + word[comma..].find('}')?;
            Some((word[..close].rfind('{')?, close))
        });
        match group {
            Some((open, close)) => {
                for item in word[open + 1..close].split(',').take(MAX_ALTERNATIVES + 1) {
                    pending.push([&word[..open], item, &word[close + 1..]].concat());
                }
            }
            None => paths.push(word),
        }
        if pending.len() + paths.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(paths)
}

/// Why removing `target` from `cwd` needs approval, if it does.
fn objection(target: &Arg, cwd: Option<&Path>, context: &Context<'_>) -> Option<&'static str> {
    if target.text.is_empty() {
        return None;
    }
    let written = Path::new(&target.text);
    let Some(path) = resolve(cwd, written).filter(|_| !is_unknown(target)) else {
        // Only what follows the last unknown part, and the last `..`, is sure.
        let sure = written.iter().rev().map_while(|name| {
            name.to_str().filter(|name| *name != ".." && !name.contains(['$', '{']))
        });
        return (!sure.into_iter().any(is_disposable)).then_some(UNKNOWN);
    };
    if path.starts_with(FRESH) || path.starts_with(FRESH_ELSEWHERE) {
        return None;
    }
    let is_built = |path: &Path| path.iter().filter_map(|name| name.to_str()).any(is_disposable);
    let (path, workspace) = (HERE.comparable(&path), HERE.comparable(context.workspace));
    if let Ok(inside) = path.strip_prefix(&workspace) {
        return (context.attached && !is_built(inside)).then_some(ATTACHED);
    }
    let in_home = path.strip_prefix(HOME).ok();
    if context.attached && may_overlap(in_home, &path, &workspace) {
        return Some(ATTACHED);
    }
    let is_harmless = match path.strip_prefix("/tmp") {
        Ok(_) if !HERE.has_tmp() => false,
        // All of a shared /tmp is other people's too.
        Ok(inside) => context.private_tmp || !matches!(inside.to_str(), Some("" | "*")),
        Err(_) => in_home.is_some() && context.private_tmp,
    };
    (!is_harmless).then_some(OUTSIDE)
}

/// Whether `path`, read as a pattern, may be above or inside the workspace.
fn may_overlap(in_home: Option<&Path>, path: &Path, workspace: &Path) -> bool {
    let may_match = |(pattern, name): (Component<'_>, Component<'_>)| {
        let (pattern, name) =
            (pattern.as_os_str().to_string_lossy(), name.as_os_str().to_string_lossy());
        pattern
            .split_once(['*', '?', '['])
            .map_or(pattern == name, |(start, _)| name.starts_with(start))
    };
    let Some(in_home) = in_home else {
        return path.components().zip(workspace.components()).all(may_match);
    };
    // Any directory above the workspace may be the home directory.
    (2..workspace.components().count())
        .any(|depth| in_home.components().zip(workspace.components().skip(depth)).all(may_match))
        || in_home.components().all(|name| name.as_os_str() == "*")
}

/// Patterns that stand for what `find ARGS` would find.
pub(crate) fn found_paths(args: &[Arg]) -> Vec<Arg> {
    let args = &args[args.iter().take_while(|a| matches!(&*a.text, "-H" | "-L" | "-P")).count()..];
    let is_root = |arg: &&Arg| !arg.text.starts_with(['-', '(', '!']);
    let (roots, tests) = args.split_at(args.iter().take_while(is_root).count());
    let here = [Arg::literal(".")];
    let name = disposable_name(tests).unwrap_or("*");
    let pattern = |root: &Arg| Arg { text: format!("{}/{name}", root.text), ..*root };
    (if roots.is_empty() { &here } else { roots }).iter().map(pattern).collect()
}

/// A name of what `find` selects, if each alternative selects only build products.
fn disposable_name(tests: &[Arg]) -> Option<&str> {
    let is_or = |arg: &Arg| matches!(&*arg.text, "-o" | "-or" | ",");
    if has_word(tests, &["-prune"]) && tests.iter().any(is_or) {
        return None;
    }
    let names = tests.split(is_or).map(|alternative| {
        let acts = |arg: &Arg| arg.text == "-delete" || FIND_ACTIONS.contains(&&*arg.text);
        let tests = alternative.split(acts).next()?;
        let at = tests.iter().position(|arg| matches!(&*arg.text, "-name" | "-iname"))?;
        let name = &*tests.get(at + 1)?.text;
        let is_negated = has_word(&tests[..at], &["!", "-not"]);
        (!is_negated && name.len() < 64 && is_disposable(name)).then_some(name)
    });
    names.reduce(Option::and)?
}
