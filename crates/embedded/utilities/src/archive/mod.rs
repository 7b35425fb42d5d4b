//! Archives and compression.

pub mod gzip;
mod job;
mod pack;
pub mod tar;
mod unpack;
