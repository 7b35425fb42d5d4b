//! Sessions that live on other machines.
//!
//! A runner is the same engine. The server keeps a mirror of each of its sessions and jobs, so that keys, listings and
//! tenants work as they do here, and forwards everything else as calls on a link. A link never repeats a message: when
//! it breaks, each call in flight fails, and only what is safe to repeat is sent again.

mod console;
mod jobs;
mod joining;
mod link;
mod mirror;
mod operations;
mod runner;
mod runners;
mod serve;
mod sessions;
mod streams;

pub use self::link::LinkEnd;
pub use self::mirror::RemoteMark;
pub use self::operations::Operation;
pub use self::runner::{Runner, RunnerAccess, RunnerHello, RunnerRecord};
pub use self::serve::Admissions;
pub use self::sessions::RemotePlace;
pub use self::streams::RemoteOutput;
