//! Faults from outside and inside: a power cut, a damaged journal, a stalled disk, a panic, and state that moves.

mod power_cut;
mod preload;
