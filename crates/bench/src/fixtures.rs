//! Generated files to work on.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::Result;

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
