//! The library's files, which are part of the binary.

use rquickjs::{Ctx, Exception, Function, Result};

use crate::modules::script;

macro_rules! sources {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../lib/", $name, ".js")))),*] };
}

const SOURCES: &[(&str, &str)] = sources! {
    "assert" "buffer" "console" "constants" "crypto" "events" "fs" "fs/promises" "internal/abort"
    "internal/arguments" "internal/boot" "internal/builtins" "internal/clone" "internal/commonjs"
    "internal/directories" "internal/encodings" "internal/equal" "internal/errors" "internal/esm"
    "internal/exported" "internal/files" "internal/format" "internal/globals" "internal/heap"
    "internal/inspect" "internal/layout" "internal/locale" "internal/loop" "internal/missing"
    "internal/resolve" "internal/settings" "internal/shapes" "internal/stack" "internal/stats"
    "internal/stream/base" "internal/stream/duplex" "internal/stream/files" "internal/stream/pipeline"
    "internal/stream/readable" "internal/stream/standard" "internal/stream/writable"
    "internal/table" "internal/text" "internal/uncaught" "os" "path" "process" "readline" "stream"
    "timers" "timers/promises" "url" "util"
};

/// The function that the file is the body of.
pub fn compile(ctx: Ctx<'_>, name: String) -> Result<Function<'_>> {
    let Some((_, source)) = SOURCES.iter().find(|(known, _)| *known == name) else {
        return Err(Exception::throw_reference(&ctx, &format!("no library file {name}")));
    };
    let wrapped = format!("(function (require, module, exports, host) {{'use strict';{source}}})");
    script(ctx, format!("node:{name}"), wrapped)
}
