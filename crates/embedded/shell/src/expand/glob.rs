//! File names from patterns.

use runward_workspace::FileType;

use crate::flow::Outcome;
use crate::shell::Shell;
use crate::{Bytes, lossy};

fn unescaped(text: &[u8]) -> Bytes {
    let mut bytes = text.iter().copied();
    std::iter::from_fn(|| {
        bytes.next().map(|byte| if byte == b'\\' { bytes.next().unwrap_or(byte) } else { byte })
    })
    .collect()
}

impl Shell {
    /// `None` if it is no pattern after all.
    pub(super) fn glob(&self, pattern: &[u8]) -> Outcome<Option<Vec<Bytes>>> {
        let compile = |text| Ok((text, self.compile_glob(text, self.option("nocaseglob"), false)?));
        let mut steps =
            pattern.split(|byte| *byte == b'/').map(compile).collect::<Outcome<Vec<_>>>()?;
        if steps.iter().all(|(_, pattern)| pattern.is_literal()) {
            let spans_slash =
                pattern.contains(&b'[') && pattern.contains(&b'/') && pattern.ends_with(b"]");
            self.refuse_if(
                spans_slash && (self.option("nullglob") || self.option("failglob")),
                "a slash between brackets, under `nullglob` or `failglob`",
            )?;
            // A `[` before a `]` makes a pattern, even if they form no set.
            let from_bracket =
                pattern.iter().skip_while(|byte| **byte != b'[').take_while(|byte| **byte != b'/');
            let is_odd =
                from_bracket.copied().any(|byte| byte == b']') && !pattern.contains(&b'\\');
            return Ok(is_odd.then(|| {
                self.root
                    .symlink_metadata(self.path(pattern))
                    .map_or(vec![], |_| vec![pattern.into()])
            }));
        }
        let is_globstar = |text: &[u8]| text == b"**" && self.option("globstar");
        steps.dedup_by(|(text, _), (before, _)| is_globstar(text) && is_globstar(before));
        // Bash's answers to these follow no rule: a name twice, a slash dropped, a hidden file in or out.
        let has_dot_in_group = |text: &[u8]| match text {
            [b'?' | b'*', b'(', ..] if text.windows(2).any(|pair| pair == b").") => true,
            [b'?' | b'*' | b'+' | b'@', b'(', ..] => {
                text.windows(2).any(|pair| matches!(pair, b"(." | b"|."))
            }
            _ => false,
        };
        let refuse = || Err(self.refuse(format_args!("the pattern `{}`", lossy(pattern))));
        if self.option("extglob") && steps.iter().any(|(text, _)| has_dot_in_group(text)) {
            return refuse();
        }
        let mut paths = vec![Vec::new()];
        for (index, (text, pattern)) in steps.iter().enumerate() {
            let is_last = index + 1 == steps.len();
            let slash: &[u8] = if is_last { b"" } else { b"/" };
            for directory in std::mem::take(&mut paths) {
                if pattern.is_literal() {
                    paths.push([&directory, &unescaped(text), slash].concat());
                } else if is_globstar(text) {
                    // After a wildcard, the directory itself is given without its slash.
                    let is_bare =
                        is_last && steps[..index].iter().any(|(_, step)| !step.is_literal());
                    let is_directory =
                        self.root.metadata(self.path(&[&directory[..], b"."].concat())).is_ok();
                    paths.extend(
                        is_directory
                            .then(|| directory[..directory.len() - usize::from(is_bare)].into()),
                    );
                    let lists_links =
                        index > 0 || steps[1..].iter().all(|(text, _)| text.is_empty());
                    self.descend(&directory, is_last, lists_links, &mut paths);
                } else {
                    let names = self
                        .names(&directory, unescaped(text).starts_with(b"."))
                        .filter(|(name, _)| pattern.matches(name));
                    paths.extend(names.map(|(name, _)| [&directory, &name, slash].concat()));
                }
            }
        }
        paths.retain(|path| self.root.symlink_metadata(self.path(path)).is_ok());
        let mut late_steps =
            steps[..steps.len() - 1].iter().skip_while(|(_, step)| step.is_literal());
        let is_odd = late_steps.any(|(text, _)| text.is_empty())
            || steps.iter().filter(|(text, _)| is_globstar(text)).count() > 1;
        if is_odd && !paths.is_empty() {
            return refuse();
        }
        paths.sort();
        Ok(Some(paths))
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

    fn descend(
        &self,
        directory: &[u8],
        with_files: bool,
        with_links: bool,
        paths: &mut Vec<Bytes>,
    ) {
        for (name, kind) in self.names(directory, false) {
            let mut path = [directory, &name].concat();
            paths.extend(with_files.then(|| path.clone()));
            path.push(b'/');
            let is_listed =
                kind == FileType::Directory || (with_links && kind == FileType::Symlink);
            paths.extend((is_listed && !with_files).then(|| path.clone()));
            if kind == FileType::Directory {
                self.descend(&path, with_files, with_links, paths);
            }
        }
    }
}
