//! The real Windows binary under Wine. `scripts/test-under-wine` builds it and runs these.

mod programs;
mod site;
mod trees;

use self::site::{Site, Wine, windows_path};
