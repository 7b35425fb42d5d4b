//! The guarded paths that a broker keeps commands from.

use std::path::{Path, PathBuf};

use runward_guard::Class;

use crate::git::Protection;
use crate::{Amendments, Profile};

pub struct Locks {
    of_repository: Vec<(PathBuf, Class)>,
    amended: Vec<(PathBuf, Class)>,
}

impl Locks {
    pub fn new(profile: &Profile) -> Self {
        let locked =
            profile.protections().into_iter().filter_map(|(path, protection)| match protection {
                Protection::Locked(class) => Some((path, class)),
                _ => None,
            });
        Self { of_repository: locked.collect(), amended: Vec::new() }
    }

    pub fn amend(&mut self, amendments: &Amendments) {
        self.amended.clone_from(&amendments.locked);
    }

    pub fn all(&self) -> impl Iterator<Item = &(PathBuf, Class)> {
        self.of_repository.iter().chain(&self.amended)
    }

    pub fn is_git_config(&self, path: &Path) -> bool {
        self.all().any(|(locked, class)| locked == path && *class == Class::GitConfig)
    }
}
