//! The command line, as somebody at a terminal or an editor uses it.

mod bridge;
mod listings;
mod on_demand;
mod restarts;
mod run;
mod serve;
mod signals;
mod user;
