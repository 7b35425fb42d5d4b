//! Every test that drives the real binary. They share one test binary, to keep builds quick.

mod cli;
mod embedded;
mod harness;
mod http;
mod jobs;
mod landlock;
mod mcp;
mod openapi;
mod repository;
mod sandbox;
mod ssh;
