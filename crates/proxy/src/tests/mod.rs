mod http;
mod policy;
mod rig;
mod rules;
mod server;
mod socks;
mod upstream;
