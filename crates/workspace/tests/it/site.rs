//! A workspace with a canary file beside it.

use std::fs;
use std::path::PathBuf;

use runward_protocol::{EditFile, EditedFile, FileContent, ReadFile, Result, WriteFile};
use runward_workspace::{Change, Root, Workspace};

pub const TOKEN: &str = "tok-0123456789";
pub const KEY: &str = "first line of the key\nsecond line of the key\nend";

pub struct Site {
    _temporary: tempfile::TempDir,
    pub dir: PathBuf,
    pub outside: PathBuf,
    pub root: Root,
    pub workspace: Workspace,
}

impl Site {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let top = temporary.path().canonicalize().unwrap();
        let (dir, outside) = (top.join("work"), top.join("outside"));
        fs::create_dir(&dir).unwrap();
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("canary"), "canary\n").unwrap();
        let protected = [".git/config", ".git/hooks", ".git/info"].map(PathBuf::from);
        let root = Root::open(&dir, protected.into()).unwrap();
        let secrets =
            vec![("TOKEN".to_owned(), TOKEN.to_owned()), ("KEY".to_owned(), KEY.to_owned())];
        let workspace = Workspace::new(root.clone(), secrets.into());
        let site = Self { _temporary: temporary, dir, outside, root, workspace };
        files.iter().for_each(|(name, content)| site.put(name, content));
        site
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[cfg(unix)]
    pub fn link(&self, name: &str, target: impl AsRef<std::path::Path>) {
        std::os::unix::fs::symlink(target, self.dir.join(name)).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.dir.join(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// At the top of the workspace.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.dir).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn assert_outside_untouched(&self) {
        assert_eq!(fs::read_to_string(self.outside.join("canary")).unwrap(), "canary\n");
        assert_eq!(fs::read_dir(&self.outside).unwrap().count(), 1);
    }

    pub fn read(
        &self,
        path: &str,
        line_range: Option<[u64; 2]>,
        max_bytes: usize,
    ) -> Result<FileContent> {
        self.workspace.read_file(
            &ReadFile { path: path.into(), line_range, max_output_bytes: None },
            max_bytes,
        )
    }

    pub fn write(&self, path: &str, content: &str) -> Result<Vec<EditedFile>> {
        let request =
            WriteFile { path: path.into(), content: content.into(), idempotency_key: None };
        apply(self.workspace.prepare_write(&request)?)
    }

    pub fn prepare(&self, diff: &str) -> Result<Change> {
        self.workspace.prepare_edit(&EditFile { diff: Some(diff.into()), ..EditFile::default() })
    }

    pub fn patch(&self, diff: &str) -> Result<Vec<EditedFile>> {
        apply(self.prepare(diff)?)
    }

    pub fn patch_file(&self, path: &str, diff: &str) -> Result<Vec<EditedFile>> {
        let request =
            EditFile { path: Some(path.into()), diff: Some(diff.into()), ..EditFile::default() };
        apply(self.workspace.prepare_edit(&request)?)
    }

    pub fn replace(&self, path: &str, old: &str, new: &str) -> Result<Vec<EditedFile>> {
        let [path, old_text, new_text] = [path, old, new].map(|text| Some(text.to_owned()));
        apply(self.workspace.prepare_edit(&EditFile {
            path,
            old_text,
            new_text,
            ..EditFile::default()
        })?)
    }
}

fn apply(change: Change) -> Result<Vec<EditedFile>> {
    let files = change.files();
    change.apply(|| ()).map(|()| files)
}

/// Its stdout. Exit code 1 is how `git diff` reports a difference.
#[cfg(unix)]
pub fn git(dir: &std::path::Path, args: &[&str]) -> Vec<u8> {
    let mut command = std::process::Command::new("git");
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    let output =
        command.args(["-c", "safe.directory=*"]).args(args).current_dir(dir).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "git {args:?}: {output:?}");
    output.stdout
}
