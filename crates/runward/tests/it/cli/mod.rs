//! The command line, as somebody at a terminal or an editor uses it.

mod approvals;
mod bridge;
mod doctor;
mod listings;
mod network;
mod on_demand;
mod plain_text;
mod record;
mod restarts;
mod run;
mod serve;
mod signals;
mod state_disk;
mod tokens;
pub mod user;
mod version;
