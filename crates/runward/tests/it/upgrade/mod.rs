//! What the last release stored and started, under this build.

mod fixture;
mod installation;
mod running;
mod stored;
