//! Which files make the owner's git, agent or editor run code without being asked to.
//!
//! A command that could write one would have a way out of its sandbox. This crate only knows the names and the formats.
//! The sandbox refuses such writes where it can, and the warden in `runward-changes` sets the rest aside.
//!
//! ```
//! use runward_guard::{git_config, is_guarded};
//!
//! assert!(is_guarded("app/.claude/settings.json".as_ref()));
//! let risky = git_config::risky_entries(b"[user]\nname = A\n[core]\npager = less\n");
//! assert_eq!(risky[0].key, "core.pager");
//! ```

pub mod git_config;
mod git_keys;
mod locks;
mod names;

pub use git_keys::is_risky;
pub use locks::{Class, Unlocked};
pub use names::{
    HOOK_NAMES, SETTINGS, is_guarded, is_hook_name, is_setting, is_workspace_file,
    leads_to_settings,
};

/// What a revision is compared with, to find the files that a git command would change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckoutBase {
    Head,
    /// Where it parted from `HEAD`.
    MergeBase,
    Parent,
    WorkTree,
}
