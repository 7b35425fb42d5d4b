//! Commands that filter or generate lines.

pub mod columns;
pub mod copy;
pub mod date;
pub mod ends;
pub mod generate;
pub mod join;
pub mod numfmt;
pub mod shuf;
pub mod sort;
pub mod sort_order;
pub mod sorted;
pub mod tr;
pub mod wc;
