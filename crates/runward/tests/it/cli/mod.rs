//! The command line, as somebody at a terminal or an editor uses it.

mod approvals;
mod bridge;
mod doctor;
mod listings;
mod network;
mod on_demand;
mod record;
mod restarts;
mod run;
mod serve;
mod signals;
mod tokens;
mod user;
mod version;
