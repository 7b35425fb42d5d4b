//! The tokens that the owner has made, and the file that keeps their hashes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use runward_protocol::{Error, ErrorKind, Fields, Result, random_id};
use serde::{Deserialize, Serialize};

use super::{
    CreateToken, CreatedToken, Grant, Hash, NEW_TOKEN_CHARS, Revocation, TokenInfo, TokenList, hash,
};
use crate::ServeError;
use crate::failure::quoted;
use crate::private_file::{self, Durability};

const FILE: &str = "tokens.json";
const FORMAT: u32 = 1;
const MAX_TOKENS: usize = 10_000;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    tokens: T,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    sha256: String,
    #[serde(flatten)]
    info: TokenInfo,
    #[serde(skip)]
    revocation: Revocation,
}

/// Whoever has one must hold the state directory's lock. Changes block until they are on disk.
pub struct IssuedTokens {
    path: PathBuf,
    by_hash: Mutex<HashMap<String, Arc<Entry>>>,
    /// Held across a write, which requests must not wait for.
    changing: Mutex<()>,
}

impl IssuedTokens {
    pub fn load(state_dir: &Path) -> Result<Self, ServeError> {
        let path = state_dir.join(FILE);
        let entries = private_file::read(&path)?
            .map_or(Ok(Vec::new()), |text| parse(&text))
            .map_err(|problem| ServeError::IssuedTokens { path: path.clone(), problem })?;
        let by_hash = entries.into_iter().map(|entry| (entry.sha256.clone(), Arc::new(entry)));
        Ok(Self { path, by_hash: Mutex::new(by_hash.collect()), changing: Mutex::new(()) })
    }

    pub(super) fn grant(&self, hash: &Hash) -> Option<Grant> {
        let entry = Arc::clone(lock(&self.by_hash).get(&hex(hash))?);
        let revocation = entry.revocation.clone();
        (!revocation.has_happened())
            .then(|| Grant { holder: entry.info.holder(), revocation: Some(revocation) })
    }

    pub fn list(&self) -> TokenList {
        TokenList { tokens: self.entries().iter().map(|entry| entry.info.clone()).collect() }
    }

    pub fn create(&self, request: CreateToken) -> Result<CreatedToken> {
        request.check()?;
        let _turn = lock(&self.changing);
        let mut entries = self.entries();
        if entries.iter().any(|entry| entry.info.name == request.name) {
            let message = format!("`name`: there is already a token {}", quoted(&request.name));
            let suggestion = "Choose another name, or revoke that token first.";
            return Err(Error::new(ErrorKind::InvalidArguments, message, suggestion));
        }
        if entries.len() >= MAX_TOKENS {
            let message = format!("the limit of {MAX_TOKENS} tokens is reached");
            return Err(Error::new(ErrorKind::LimitExceeded, message, "Revoke some."));
        }
        let token = random_id("rwt_", NEW_TOKEN_CHARS);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let info = request.into_info(now.as_millis() as u64);
        let sha256 = hex(&hash(token.as_bytes()));
        let entry =
            Arc::new(Entry { sha256, info: info.clone(), revocation: Revocation::default() });
        entries.push(Arc::clone(&entry));
        self.save(&entries, "no token was made")?;
        lock(&self.by_hash).insert(entry.sha256.clone(), entry);
        tracing::info!(name = info.name, tenant = info.tenant, "token made");
        Ok(CreatedToken { token, info })
    }

    pub fn revoke(&self, name: &str) -> Result<TokenInfo> {
        let _turn = lock(&self.changing);
        let mut entries = self.entries();
        let Some(index) = entries.iter().position(|entry| entry.info.name == name) else {
            let message = format!("there is no token {}", quoted(name));
            let suggestion = "Check the name against the list of tokens.";
            return Err(Error::new(ErrorKind::NotFound, message, suggestion));
        };
        let entry = entries.remove(index);
        // First, so that a tenant who has filled the disk can still be shut out.
        entry.revocation.happen();
        self.save(&entries, "the next server will accept the token again")?;
        lock(&self.by_hash).remove(&entry.sha256);
        tracing::info!(name, tenant = entry.info.tenant, "token revoked");
        Ok(entry.info.clone())
    }

    fn entries(&self) -> Vec<Arc<Entry>> {
        let mut entries: Vec<_> = lock(&self.by_hash).values().cloned().collect();
        entries.sort_by(|a, b| a.info.name.cmp(&b.info.name));
        entries
    }

    fn save(&self, tokens: &[Arc<Entry>], if_not: &str) -> Result<()> {
        let content = serde_json::to_vec_pretty(&Stored { version: FORMAT, tokens })
            .expect("plain data serializes");
        private_file::replace(&self.path, &content, Durability::Synced).map_err(|error| {
            let suggestion = "Free some space on the disk of the state directory, and try again.";
            Error::new(ErrorKind::StorageUnavailable, format!("{error}, so {if_not}"), suggestion)
        })
    }
}

fn parse(text: &str) -> Result<Vec<Entry>, String> {
    let stored: Stored<serde_json::Value> =
        serde_json::from_str(text).map_err(|error| error.to_string())?;
    if stored.version != FORMAT {
        let found = stored.version;
        return Err(format!(
            "it has format {found}, and this runward knows {FORMAT}: upgrade runward"
        ));
    }
    serde_json::from_value(stored.tokens).map_err(|error| error.to_string())
}

fn hex(hash: &Hash) -> String {
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
