//! Seeded choices for property tests. `RUNWARD_TEST_SEEDS=FROM..TO` runs other seeds.

use std::ops::Range;

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())]
    }
}

pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("RUNWARD_TEST_SEEDS") else { return usual };
    let (from, to) = range.split_once("..").unwrap();
    from.parse().unwrap()..to.parse().unwrap()
}
