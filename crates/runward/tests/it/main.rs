//! Every test that drives the real binary. They share one test binary, to keep builds quick.

mod harness;
