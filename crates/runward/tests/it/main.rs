//! Every test that drives the real binary. They share one test binary, to keep builds quick.

mod cli;
mod embedded;
mod harness;
mod http;
mod jobs;
mod landlock;
mod mcp;
mod openapi;
mod pools;
mod repository;
mod runners;
mod sandbox;
mod ssh;
mod windows;
