//! du.

use std::collections::HashSet;

use runward_workspace::MetadataExt;

use super::ls::human;
use crate::context::{Cx, Result};
use crate::glob::{Glob, globs};
use crate::options::Options;
use crate::paths::{identity, join, with_one_slash};
use crate::streams::require_no_device;

struct Usage<'a> {
    cx: Cx<'a>,
    options: Options<'a>,
    excluded: Vec<Glob>,
    deepest: usize,
    counted: HashSet<(u64, u64)>,
}

pub fn du(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "a|all s|summarize c|total h|human-readable k m b|bytes apparent-size d|max-depth= exclude=",
    )?;
    options.at_most_one(&["s", "a"]).and(options.at_most_one(&["s", "d"]))?;
    let deepest = if options.has("s") { 0 } else { options.number("d")?.unwrap_or(usize::MAX) };
    let names =
        if options.operands.is_empty() { vec![&b"."[..]] } else { options.operands.clone() };
    let mut usage = Usage {
        cx,
        excluded: globs(&options.values("exclude"), cx.is_utf8()),
        deepest,
        counted: HashSet::new(),
        options,
    };
    let total =
        names.iter().map(|name| usage.measure(with_one_slash(name), 0)).sum::<Result<u64>>()?;
    if usage.options.has("c") { usage.print(total, b"total") } else { Ok(()) }
}

impl Usage<'_> {
    fn measure(&mut self, path: &[u8], depth: usize) -> Result<u64> {
        let cx = self.cx;
        if crate::glob::excludes(&self.excluded, path) {
            return Ok(0);
        }
        require_no_device(cx, path)?;
        let Some(found) = cx.check("cannot access", path, cx.stat(path, false)) else {
            return Ok(0);
        };
        if !self.counted.insert(identity(&found)) {
            return Ok(0);
        }
        let mut bytes = if self.options.has("b") || self.options.has("apparent-size") {
            found.len()
        } else {
            found.blocks() * 512
        };
        if found.is_dir() {
            for (name, _) in
                cx.check("cannot read directory", path, cx.list(path)).unwrap_or_default()
            {
                bytes += self.measure(&join(path, &name), depth + 1)?;
            }
        }
        if depth == 0 || (depth <= self.deepest && (found.is_dir() || self.options.has("a"))) {
            self.print(bytes, path)?;
        }
        Ok(bytes)
    }

    fn print(&self, bytes: u64, path: &[u8]) -> Result {
        match self.options.choice(&["h", "k", "m", "b"]) {
            "h" => write!(self.cx, "{}\t", human(bytes)),
            "b" => write!(self.cx, "{bytes}\t"),
            unit => {
                write!(self.cx, "{}\t", bytes.div_ceil(if unit == "m" { 1 << 20 } else { 1 << 10 }))
            }
        }?;
        Ok(self.cx.put_line(path, b'\n')?)
    }
}
