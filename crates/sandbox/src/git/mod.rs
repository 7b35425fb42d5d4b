//! What git needs in a sandbox, and what must be kept from the agent so that the owner's git does not run its code.

mod checkout;
mod program;
mod remotes;
mod repository;
mod settings;

pub use self::checkout::changed_by_checkout;
pub use self::remotes::{PushTargets, push_targets};
pub use self::repository::Repository;
#[cfg(unix)]
pub(crate) use self::repository::protections::Protection;
pub use self::settings::{PRESET, Settings};
