//! Sessions on other machines: links, mirrors and fencing.
//!
//! A runner is a [`runward_machine::Machine`] that has dialled a server. On the server, [`Runners`] knows them all, and
//! gives a [`runward_machine::SessionBackend`] for each session that lives on one. That backend turns each method into
//! a typed call on the runner's link. On the runner, [`Server`] turns each call back into the same method of its machine.
//!
//! - **A link never repeats a message.** When it breaks, each call in flight fails, and only what is safe to repeat is
//!   sent again.
//! - **The server keeps a mirror** of each remote session and job in its own journal, so that keys, listings and tenants
//!   work as they do for its own. It chooses a job's id and journals it before sending the job.
//! - **A runner takes jobs only from its newest link.** So when a link returns, the runner either has the job or can
//!   prove that it never came.
//! - **Only the runner knows its secrets**, so the server stores none of a job's text until the runner has masked it.

mod backend;
mod calls;
mod jobs;
mod joining;
mod link;
mod mirror;
mod registry;
mod runner;
mod serve;
mod sessions;
mod snapshots;
mod transfers;

pub use link::LinkEnd;
pub use registry::Runners;
pub use serve::Server;
