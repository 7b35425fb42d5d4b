//! Small C libraries that stand between a server and its system calls.

use std::path::PathBuf;

use crate::harness::{Server, ServerBuilder};

/// Compiles `source` and loads it into the server. The library finds [`control_dir`] in the macro `CONTROL`.
pub fn server_with(source: &str) -> ServerBuilder {
    let builder = Server::builder();
    let control = builder.host.root.join("control");
    std::fs::create_dir(&control).unwrap();
    let (source_path, library) = (control.join("library.c"), control.join("library.so"));
    std::fs::write(&source_path, source).unwrap();
    let mut cc = builder.host.program("cc");
    cc.args(["-shared", "-fPIC", "-D_GNU_SOURCE", &format!("-DCONTROL={control:?}"), "-o"]);
    let compiled = cc.args([&library, &source_path]).args(["-ldl", "-pthread"]).output().unwrap();
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
    builder.env("LD_PRELOAD", library)
}

/// The files in this directory are how a test and its library talk.
pub fn control_dir(server: &Server) -> PathBuf {
    server.host.root.join("control")
}
