//! Counts what each tenant holds, so that requests that arrive together cannot all take the last place.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// A place is a clone of its tenant's `Arc`, and is given back by dropping it.
#[derive(Default)]
pub struct Quota(Mutex<HashMap<String, Arc<()>>>);

impl Quota {
    /// `is_full` is told how many places the tenant holds.
    pub fn take(&self, tenant: &str, is_full: impl FnOnce(usize) -> bool) -> Option<Arc<()>> {
        let mut tenants = self.0.lock();
        let places = tenants.entry(tenant.to_owned()).or_default();
        (!is_full(Arc::strong_count(places) - 1)).then(|| Arc::clone(places))
    }
}
