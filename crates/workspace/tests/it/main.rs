mod changes;
#[cfg(unix)]
mod confinement;
mod diffs;
mod doubts;
#[cfg(unix)]
mod history;
#[cfg(unix)]
mod properties;
#[cfg(unix)]
mod reading;
mod secrets;
mod site;
mod tar_streams;
#[cfg(unix)]
mod variants;
#[cfg(windows)]
mod windows;
