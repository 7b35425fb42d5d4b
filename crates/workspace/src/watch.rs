//! What a [`Poller`](crate::Poller) waits for.

use std::fs::File;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

pub struct Watch<'a> {
    pub file: &'a File,
    pub direction: Direction,
    pub ready: bool,
    /// The other end has gone, as far as the system tells.
    pub hung_up: bool,
}

impl<'a> Watch<'a> {
    pub fn new(file: &'a File, direction: Direction) -> Self {
        Self { file, direction, ready: false, hung_up: false }
    }
}
