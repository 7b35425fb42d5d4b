//! A job's life, through the HTTP API.

mod background;
#[cfg(debug_assertions)]
mod crashes;
mod deep_trees;
mod input;
mod keys;
mod observing;
mod output;
mod programs;
mod queue;
mod running;
mod sessions;
mod shell_state;
mod soak;
mod storage;
mod survival;
mod terminals;
