//! `runward setup`, and what it gives an agent.

mod real;
mod sessions;
mod settings;

use std::path::PathBuf;

use crate::harness::Host;

impl Host {
    fn put(&self, in_home: &str, text: &str) -> PathBuf {
        let path = self.home.join(in_home);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }

    fn text(&self, in_home: &str) -> Option<String> {
        std::fs::read_to_string(self.home.join(in_home)).ok()
    }

    /// All that `runward setup` prints.
    #[track_caller]
    fn setup(&self, args: &[&str], code: i32) -> String {
        let output =
            self.runward(&["setup"]).args(args).env("PATH", "/usr/bin:/bin").output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{said}");
        said
    }
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in {text}"));
}
