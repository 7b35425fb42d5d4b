//! Generated files to work on.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::report::MIB;

/// 64 bytes, so that a whole number of them make a mebibyte.
pub const LINE: &str = "a line of ordinary text, such as a talkative build might print.\n";

pub fn write_lines(path: &Path, mebibytes: u64) -> Result<()> {
    let block = LINE.repeat(MIB as usize / LINE.len());
    let mut file = File::create(path)?;
    Ok((0..mebibytes).try_for_each(|_| file.write_all(block.as_bytes()))?)
}

/// Whole lines in no order, of which some thousands differ and one in sixteen holds `ERROR`.
pub fn log_text(bytes: usize) -> String {
    let (mut text, mut state) = (String::new(), 1_u64);
    while text.len() < bytes {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let item = (state >> 33) % 5000;
        let level = if item % 16 == 0 { "ERROR" } else { "INFO" };
        text += &format!("worker-{} {level} answered a request for /items/{item}\n", item % 7);
    }
    text
}

/// Text files of 0.5 to 8 KB that all differ, ten to a directory.
pub fn write_project(directory: &Path, files: usize) -> Result<()> {
    let text = log_text(1 << 20);
    for file in 0..files {
        let parent = directory.join(format!("project/{}/{}", file / 500, file / 10 % 50));
        fs::create_dir_all(&parent)?;
        let content =
            format!("{file}\n{}", &text[file * 7919 % 1_000_000..][..500 + file * 613 % 7500]);
        fs::write(parent.join(format!("{}.txt", file % 10)), content)?;
    }
    Ok(())
}

/// The toolchain's directory, and a line that builds with it. In a server's throw-away home, rustup would find none.
pub fn cargo_build() -> Result<(String, String)> {
    let found = Command::new("rustc").args(["--print", "sysroot"]).output().context("no rustc")?;
    ensure!(found.status.success(), "rustc gave {found:?}");
    let toolchain = str::from_utf8(&found.stdout)?.trim();
    Ok((
        toolchain.into(),
        format!("PATH={}/bin:$PATH cargo build --offline --quiet", quoted(toolchain)),
    ))
}

/// As one word for bash.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A program without dependencies, whose build time grows with `modules`.
pub fn write_crate(directory: &Path, modules: usize) -> Result<()> {
    let manifest = "[package]\nname = \"sample\"\nedition = \"2021\"\n\n[workspace]\n";
    fs::write(directory.join("Cargo.toml"), manifest)?;
    let source = directory.join("src");
    fs::create_dir(&source)?;
    let (mut declarations, mut calls) = (String::new(), String::new());
    for index in 0..modules {
        fs::write(source.join(format!("part{index}.rs")), MODULE)?;
        declarations += &format!("mod part{index};\n");
        calls += &format!("    part{index}::run();\n");
    }
    Ok(fs::write(source.join("main.rs"), format!("{declarations}fn main() {{\n{calls}}}\n"))?)
}

const MODULE: &str = r#"
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Item(String, Vec<u32>);

pub fn run() {
    let mut items = vec![Item::default(); 3];
    items.sort();
    println!("{:?}", items.into_iter().collect::<std::collections::BTreeSet<_>>());
}
"#;
