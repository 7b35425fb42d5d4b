//! The real Windows binary under Wine. `scripts/test-under-wine` builds it and runs these.

mod embedded;
mod files;
mod local;
mod machine;
mod output;
mod programs;
mod shells;
mod site;
mod trees;

use self::site::{Site, Wine, windows_path};
