//! The embedded shell's utilities, from `awk` to `zcat`: byte-exact, streaming, and either right or refused.
//!
//! The shell looks a name up with [`find`], and runs the [`Utility`] with a [`Call`], which holds all that it may touch:
//! the workspace's `Root`, three streams, and a way to start another command. A utility starts no process and uses no
//! path of the host. It behaves as its GNU namesake does, or it stops with a note that names what it lacks, so that a script
//! never goes on with a wrong result.
//!
//! Each utility is a function of a `context::Context`, listed at the end of this file. They share `options` for their
//! flags, `streams` for input and output, `pattern` for regular expressions and `glob` for wildcards. The shell uses the
//! same [`Options`] and [`Glob`] for its builtins and expansions.

mod archive;
mod awk;
mod bytes;
mod compare;
mod context;
mod fifo;
mod files;
mod format;
mod glob;
mod jq;
mod options;
mod paths;
mod pattern;
mod search;
mod sed;
mod streams;
#[cfg(all(test, unix))]
mod tests;
mod text;
mod time;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

pub use context::CLOSED_STATUS;
pub use fifo::open_awaiting_reader;
pub use glob::{Glob, GlobSyntax, boundaries};
pub use options::{BadOption, Options};
use pattern::{Dialect, Pattern, Syntax};
pub use search::xargs::xargs_has_list;

/// Runs one command to its end and returns its exit status.
pub type Utility = fn(&mut Call<'_>) -> i32;

/// Runs another command, and returns its exit status. It shares stdout, unless a place for its output is given.
pub type Spawn<'a> = dyn FnMut(&[Vec<u8>], Option<&mut dyn Write>) -> i32 + 'a;

/// One of the shell's open files or pipes.
pub trait Descriptor: Read + Write {
    /// `None` for a pipe that is not the host's.
    fn file(&self) -> Option<&File>;

    fn duplicate(&self) -> Box<dyn Descriptor>;

    /// Whether it is a pipe that nothing reads any more.
    fn has_lost_reader(&self) -> bool;
}

pub type Descriptors = BTreeMap<i32, Box<dyn Descriptor>>;

/// Everything that a command may touch.
pub struct Call<'a> {
    /// The arguments, without the name.
    pub args: &'a [Vec<u8>],
    pub root: &'a runward_workspace::Root,
    pub cwd: &'a Path,
    pub env: &'a BTreeMap<String, String>,
    pub umask: u32,
    /// What `/dev/fd/N` names.
    pub descriptors: &'a Descriptors,
    pub stdin: &'a mut dyn Read,
    pub stdout: &'a mut dyn Write,
    pub stderr: &'a mut dyn Write,
    /// Receives a sentence for each refusal.
    pub notes: &'a mut Vec<String>,
    pub spawn: &'a mut Spawn<'a>,
    /// Called in every loop that may run long. Where a signal cannot end a command by itself, this unwinds.
    pub heed_signals: fn(),
    /// Heeds signals too.
    pub sleep: fn(Duration),
}

/// `expr`'s `:`, which gives the first group, or else the length of the match at the start of `text`.
/// `None` if the pattern is invalid or unsupported.
pub fn match_start(text: &[u8], pattern: &[u8], utf8: bool) -> Option<Vec<u8>> {
    let pattern = Pattern::new(pattern, Syntax::new(Dialect::Basic, utf8)).ok()?;
    let whole = pattern.find(text, 0).ok()?.filter(|found| found.start == 0);
    if pattern.group_count() == 0 {
        let matched = &text[whole.unwrap_or_default()];
        let length = if utf8 { context::show(matched).chars().count() } else { matched.len() };
        return Some(length.to_string().into_bytes());
    }
    let groups = whole.and(pattern.groups(text, 0).ok()?);
    Some(text[groups.and_then(|groups| groups[1].clone()).unwrap_or_default()].to_vec())
}

/// The shell's `=~`: the match and its groups, or nothing. `None` if the pattern is invalid or unsupported.
pub fn match_groups(
    text: &[u8],
    pattern: &[u8],
    utf8: bool,
    ignore_case: bool,
) -> Option<Vec<Vec<u8>>> {
    let pattern =
        Pattern::new(pattern, Syntax { ignore_case, ..Syntax::new(Dialect::Extended, utf8) })
            .ok()?;
    let groups = pattern.groups(text, 0).ok()?.unwrap_or_default();
    Some(groups.into_iter().map(|group| text[group.unwrap_or_default()].to_vec()).collect())
}

macro_rules! commands {
    ($($name:literal => $command:path,)*) => {
        pub fn find(name: &str) -> Option<Utility> {
            match name {
                $($name => Some(|call| context::run(call, $name, $command)),)*
                _ => None,
            }
        }
    };
}

commands! {
    "awk" => awk::awk,
    "base64" => bytes::base64::base64,
    "basename" => files::names::basename,
    "cat" => text::copy::cat,
    "chmod" => files::change::chmod,
    "cksum" => bytes::sums::cksum,
    "cmp" => compare::cmp::cmp,
    "comm" => text::sorted::comm,
    "cp" => files::copy::cp,
    "cut" => text::columns::cut,
    "date" => text::date::date,
    "dd" => bytes::dd::dd,
    "diff" => compare::diff::diff,
    "dirname" => files::names::dirname,
    "du" => files::du::du,
    "egrep" => search::grep::grep,
    "expand" => text::columns::expand,
    "fgrep" => search::grep::grep,
    "find" => search::find::find,
    "fold" => text::columns::fold,
    "gawk" => awk::awk,
    "grep" => search::grep::grep,
    "gunzip" => archive::gzip::gzip,
    "gzip" => archive::gzip::gzip,
    "head" => text::ends::head,
    "hexdump" => bytes::inspect::hexdump,
    "iconv" => bytes::iconv::iconv,
    "install" => files::install::install,
    "join" => text::join::join,
    "jq" => jq::jq,
    "ln" => files::copy::ln,
    "ls" => files::ls::ls,
    "md5sum" => bytes::sums::sum::<md5::Md5>,
    "mkdir" => files::change::mkdir,
    "mktemp" => files::scratch::mktemp,
    "mv" => files::copy::mv,
    "nl" => text::copy::nl,
    "numfmt" => text::numfmt::numfmt,
    "od" => bytes::od::od,
    "paste" => text::columns::paste,
    "patch" => compare::patch::patch,
    "readlink" => files::names::readlink,
    "realpath" => files::names::realpath,
    "rev" => text::copy::rev,
    "rm" => files::change::rm,
    "rmdir" => files::change::rmdir,
    "sed" => sed::sed,
    "seq" => text::generate::seq,
    "sha1sum" => bytes::sums::sum::<sha1::Sha1>,
    "sha224sum" => bytes::sums::sum::<sha2::Sha224>,
    "sha256sum" => bytes::sums::sum::<sha2::Sha256>,
    "sha384sum" => bytes::sums::sum::<sha2::Sha384>,
    "sha512sum" => bytes::sums::sum::<sha2::Sha512>,
    "shuf" => text::shuf::shuf,
    "sort" => text::sort::sort,
    "split" => bytes::split::split,
    "stat" => files::stat::stat,
    "strings" => bytes::inspect::strings,
    "tac" => text::copy::tac,
    "tail" => text::ends::tail,
    "tar" => archive::tar::tar,
    "tee" => text::copy::tee,
    "touch" => files::change::touch,
    "tr" => text::tr::tr,
    "truncate" => files::scratch::truncate,
    "uniq" => text::sorted::uniq,
    "unlink" => files::change::unlink,
    "wc" => text::wc::wc,
    "xargs" => search::xargs::xargs,
    "xxd" => bytes::xxd::xxd,
    "yes" => text::generate::yes,
    "zcat" => archive::gzip::gzip,
}
