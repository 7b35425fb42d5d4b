//! What the owner has granted: which paths can be opened, what a workspace remembers, and the list of it all.

mod inventory;
mod paths;
mod projects;

pub use inventory::{list, revoke};
pub use paths::{grantable, is_offered, offer_for_writing, open_path};
pub use projects::{Project, ProjectKey, Projects};

use runward_protocol::{Error, ErrorKind, Result};
use runward_proxy::HostRule;

use crate::context::Context;

/// Opens a host to every session or closes it, here and in the configuration file. It blocks.
pub fn set_always_allowed(context: &Context, rule: &HostRule, is_allowed: bool) -> Result<()> {
    // Not the lock on the list, which the runtime takes too.
    static EDITING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let (_editing, path) = (EDITING.lock(), &context.config_path);
    if context.allowed_hosts.lock().contains(rule) != is_allowed {
        runward_config::set_host_allowed(path, rule, is_allowed).map_err(|error| {
            let message = format!("cannot change {}: {error}", path.display());
            Error::new(
                ErrorKind::StorageUnavailable,
                message,
                "Change `allow_hosts` there yourself.",
            )
        })?;
        let mut hosts = context.allowed_hosts.lock();
        hosts.retain(|known| known != rule);
        hosts.extend(is_allowed.then(|| rule.clone()));
    }
    Ok(())
}
