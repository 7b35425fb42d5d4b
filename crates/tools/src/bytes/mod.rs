//! Commands that encode, digest or show raw bytes.

pub mod base64;
pub mod od;
pub mod sums;
pub mod xxd;
