//! A job's life, through the HTTP API.

#[cfg(target_os = "linux")]
mod against_bash;
mod background;
#[cfg(debug_assertions)]
mod crashes;
mod deep_trees;
mod input;
mod keys;
mod many_background;
mod observing;
mod output;
mod programs;
mod prompts;
mod queue;
mod replaced_directories;
mod running;
mod sessions;
mod shell_state;
mod signalled_supervisors;
mod soak;
mod storage;
mod survival;
mod terminals;
