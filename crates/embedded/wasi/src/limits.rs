//! One budget for all of a guest's memories and tables.

use std::fmt;

use wasmtime::{Error, ResourceLimiter, Result};

pub struct Limits {
    limit: u64,
    used: u64,
}

#[derive(Debug)]
pub struct LimitReached(pub u64);

impl fmt::Display for LimitReached {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the memory limit of {} bytes was reached", self.0)
    }
}

impl std::error::Error for LimitReached {}

impl Limits {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: 0 }
    }

    /// Passing the module's own maximum merely fails. Passing ours stops the guest, which might otherwise retry for ever.
    fn grow(
        &mut self,
        from: usize,
        to: usize,
        maximum: Option<usize>,
        unit: usize,
    ) -> Result<bool> {
        if maximum.is_some_and(|maximum| to > maximum) {
            return Ok(false);
        }
        self.used = self.used.saturating_add(to.saturating_sub(from).saturating_mul(unit) as u64);
        if self.used > self.limit { Err(Error::new(LimitReached(self.limit))) } else { Ok(true) }
    }
}

impl ResourceLimiter for Limits {
    fn memory_growing(&mut self, from: usize, to: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(from, to, maximum, 1)
    }

    fn table_growing(&mut self, from: usize, to: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(from, to, maximum, size_of::<usize>())
    }
}
