//! Commands about files rather than their contents.

pub mod change;
pub mod copy;
pub mod du;
pub mod install;
pub mod ls;
pub mod mode;
pub mod names;
pub mod scratch;
pub mod stat;
