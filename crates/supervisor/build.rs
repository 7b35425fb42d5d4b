//! Compiles the library that is preloaded into bash on Linux.

use std::env;
use std::path::PathBuf;

const SOURCE: &str = "src/unix/reaper/bash_hook.c";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let library =
        PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("bash_hook.so");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        let mut compiler = cc::Build::new().opt_level(2).debug(false).get_compiler().to_command();
        // With no C library of its own, it fits whichever one bash was built for.
        compiler.args(["-shared", "-nostdlib", "-fno-stack-protector", "-U_FORTIFY_SOURCE", "-s"]);
        let status = compiler.arg(SOURCE).arg("-o").arg(library).status();
        assert!(status.is_ok_and(|status| status.success()), "cannot compile {SOURCE}");
    } else {
        std::fs::write(library, "").expect("OUT_DIR is writable");
    }
}
