//! Archives and compression.

pub mod gzip;
mod pack;
pub mod tar;
mod unpack;
