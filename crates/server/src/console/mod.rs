//! The owner's web console: its files and its routes.

pub mod files;
pub mod handlers;
