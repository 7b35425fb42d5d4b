//! File names from patterns.

use runward_workspace::FileType;

use crate::Bytes;
use crate::shell::Shell;

fn unescaped(text: &[u8]) -> Bytes {
    let mut bytes = text.iter().copied();
    std::iter::from_fn(|| {
        bytes.next().map(|byte| if byte == b'\\' { bytes.next().unwrap_or(byte) } else { byte })
    })
    .collect()
}

impl Shell {
    /// `None` if it is no pattern after all.
    pub(super) fn glob(&self, pattern: &[u8]) -> Option<Vec<Bytes>> {
        let compile = |text| (text, self.compile_glob(text, "nocaseglob"));
        let steps: Vec<_> = pattern.split(|byte| *byte == b'/').map(compile).collect();
        if steps.iter().all(|(_, pattern)| pattern.is_literal()) {
            return None;
        }
        let mut paths = vec![Vec::new()];
        for (index, (text, pattern)) in steps.iter().enumerate() {
            let is_last = index + 1 == steps.len();
            let slash: &[u8] = if is_last { b"" } else { b"/" };
            for directory in std::mem::take(&mut paths) {
                if pattern.is_literal() {
                    paths.push([&directory, &unescaped(text), slash].concat());
                } else if *text == b"**" && self.option("globstar") {
                    paths.push(directory.clone());
                    self.descend(&directory, is_last, &mut paths);
                } else {
                    let names = self
                        .names(&directory, text.starts_with(b"."))
                        .filter(|(name, _)| pattern.matches(name));
                    paths.extend(names.map(|(name, _)| [&directory, &name, slash].concat()));
                }
            }
        }
        paths.retain(|path| self.root.symlink_metadata(self.path(path)).is_ok());
        paths.sort();
        Some(paths)
    }

    fn names(
        &self,
        directory: &[u8],
        with_hidden: bool,
    ) -> impl Iterator<Item = (Bytes, FileType)> + use<> {
        let with_hidden = with_hidden || self.option("dotglob");
        let entries =
            self.root.read_dir(self.path(&[directory, b"."].concat())).unwrap_or_default();
        let names =
            entries.into_iter().map(|entry| (entry.name.into_encoded_bytes(), entry.file_type));
        names.filter(move |(name, _)| with_hidden || !name.starts_with(b"."))
    }

    fn descend(&self, directory: &[u8], with_files: bool, paths: &mut Vec<Bytes>) {
        for (name, kind) in self.names(directory, false) {
            let mut path = [directory, &name].concat();
            paths.extend(with_files.then(|| path.clone()));
            if kind == FileType::Directory {
                path.push(b'/');
                paths.extend((!with_files).then(|| path.clone()));
                self.descend(&path, with_files, paths);
            }
        }
    }
}
