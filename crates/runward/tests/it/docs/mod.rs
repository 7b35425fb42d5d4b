//! The manual, held against the product: its examples run, its links lead somewhere, and its lists are complete.

mod examples;
mod links;
mod lists;

use std::path::PathBuf;

use crate::harness::repository;

struct Page {
    /// From the repository's root.
    name: String,
    /// All but the fenced blocks.
    prose: String,
    blocks: Vec<Block>,
}

struct Block {
    language: String,
    text: String,
}

impl Page {
    fn read(name: &str) -> Self {
        let source = std::fs::read_to_string(repository().join(name)).unwrap();
        let (mut prose, mut blocks) = (String::new(), Vec::new());
        let mut lines = source.lines();
        while let Some(line) = lines.next() {
            let Some((indent, language)) = fence(line) else {
                prose += &format!("{line}\n");
                continue;
            };
            let inside = lines.by_ref().take_while(|line| fence(line).is_none());
            let text = inside.map(|line| format!("{}\n", line.get(indent..).unwrap_or_default()));
            blocks.push(Block { language: language.into(), text: text.collect() });
        }
        Self { name: name.into(), prose, blocks }
    }

    fn directory(&self) -> PathBuf {
        repository().join(&self.name).parent().unwrap().into()
    }
}

/// Its indentation and its language, if the line opens or closes a block.
fn fence(line: &str) -> Option<(usize, &str)> {
    let language = line.trim_start().strip_prefix("```")?;
    Some((line.len() - line.trim_start().len(), language))
}

fn pages() -> Vec<Page> {
    let files = std::fs::read_dir(repository().join("docs")).unwrap();
    let names = files.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
    let names = names.filter(|name| name.ends_with(".md")).chain(["README.md".into()]);
    names.map(|name| Page::read(&name)).collect()
}
