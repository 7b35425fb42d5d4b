//! The routes by which runners join, and their links are carried.

pub mod polling;
pub mod socket;
