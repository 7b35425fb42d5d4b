//! What git needs in a sandbox, and what must be kept from the agent so that the owner's git does not run its code.

mod program;
mod remotes;
mod repository;
mod settings;

pub use self::remotes::push_hosts;
pub use self::repository::Repository;
#[cfg(unix)]
pub(crate) use self::repository::protections::Protection;
pub use self::settings::{PRESET, Settings};
