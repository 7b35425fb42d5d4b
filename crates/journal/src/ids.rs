//! The ids of sessions, jobs and snapshots, idempotency keys, and digests.

use std::sync::Arc;

use runward_protocol::random_id;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

macro_rules! id_type {
    ($(#[$meta:meta])* $name:ident, $prefix:literal) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn random() -> Self {
                Self(random_id($prefix, 12).into())
            }

            /// Whether it looks like a random id, and so is safe as part of a path.
            pub fn is_well_formed(&self) -> bool {
                self.strip_prefix($prefix).is_some_and(|rest| {
                    (1..=32).contains(&rest.len()) && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
                })
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

id_type!(
    /// `default`, or `ses_` and random letters.
    SessionId,
    "ses_"
);
id_type!(
    /// `job_` and random letters.
    JobId,
    "job_"
);
id_type!(
    /// `snap_` and random letters.
    SnapshotId,
    "snap_"
);

/// An idempotency key, and the work that it was sent with.
#[derive(Clone)]
pub struct Key {
    /// A digest, since the caller's own text could be anything, a secret included.
    pub digest: String,
    /// Equal for two requests exactly when they ask for the same work.
    pub fingerprint: String,
}

impl Key {
    /// `work` is a serialization of the request, and of `text` as a salt.
    pub fn new(text: &str, work: &[u8]) -> Self {
        Self { digest: hex_digest(text)[..32].to_owned(), fingerprint: hex_digest(work) }
    }
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> impl AsRef<[u8]> {
    Sha256::digest(bytes)
}

/// SHA-256, in lower-case hex.
pub fn hex_digest(bytes: impl AsRef<[u8]>) -> String {
    let digits = Sha256::digest(bytes).into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}
