//! Commands that encode, digest or show raw bytes.

pub mod base64;
pub mod dd;
pub mod iconv;
pub mod inspect;
pub mod od;
pub mod split;
pub mod sums;
pub mod xxd;
