//! Compiled modules on disk. An entry is a checksum followed by machine code.
//!
//! The cache only saves time: any trouble with it means compiling again.
#![expect(unsafe_code, reason = "wasmtime cannot verify machine code")]

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use runward_workspace::strip_root;
use sha2::{Digest, Sha256};
use wasmtime::{Engine, Module, Result};

const MAX_TOTAL_BYTES: u64 = 512 << 20;
const MAX_ENTRIES: usize = 1024;
const CHECKSUM_BYTES: usize = 32;

/// A directory of compiled modules.
#[derive(Clone)]
pub struct Cache {
    dir: PathBuf,
}

impl Cache {
    /// A cache that turns out to lie inside the workspace is never used, since a guest could write an entry there.
    ///
    /// # Safety
    ///
    /// What is stored below `parent` is run as machine code. Unless `parent` is in the workspace, whoever can write
    /// there must already be trusted to run machine code with the rights of this process.
    pub unsafe fn new(parent: &Path) -> Self {
        // Eviction removes whatever it finds, so the entries have a directory to themselves.
        Self { dir: parent.join("wasm") }
    }

    pub(crate) fn module(&self, engine: &Engine, bytes: &[u8], workspace: &Path) -> Result<Module> {
        let nearest = self.dir.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
        if nearest.is_none_or(|real| strip_root(&real, workspace).is_some()) {
            return Module::from_binary(engine, bytes);
        }
        let name = entry_name(engine, bytes);
        // SAFETY: the directory is outside the workspace, so the caller of `new` vouched for its writers.
        if let Some(module) = unsafe { load(engine, &self.dir, &name) } {
            return Ok(module);
        }
        let module = Module::from_binary(engine, bytes)?;
        if let Ok(code) = module.serialize() {
            let _ = store(&self.dir, &name, &code);
        }
        Ok(module)
    }
}

fn entry_name(engine: &Engine, bytes: &[u8]) -> String {
    let mut settings = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut settings);
    let content: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{content}-{:016x}.cwasm", settings.finish())
}

/// Covers the name, so that an entry is good for its own module only.
fn checksum(name: &str, code: &[u8]) -> [u8; CHECKSUM_BYTES] {
    Sha256::new().chain_update(name).chain_update(code).finalize().into()
}

/// # Safety
///
/// Whoever can write in `dir` chooses the machine code that this process runs.
unsafe fn load(engine: &Engine, dir: &Path, name: &str) -> Option<Module> {
    let path = dir.join(name);
    let entry = fs::read(&path).ok()?;
    let (recorded, code) = entry.split_first_chunk::<CHECKSUM_BYTES>()?;
    if *recorded != checksum(name, code) {
        return None;
    }
    let _ = File::options()
        .write(true)
        .open(&path)
        .and_then(|file| file.set_modified(SystemTime::now()));
    // SAFETY: a trusted writer stored what `Module::serialize` gave, and the checksum rules out damage. The bytes are a
    // copy, so the file cannot change under the running code.
    unsafe { Module::deserialize(engine, code) }.ok()
}

fn store(dir: &Path, name: &str, code: &[u8]) -> io::Result<()> {
    let Some(room) = MAX_TOTAL_BYTES.checked_sub((CHECKSUM_BYTES + code.len()) as u64) else {
        return Ok(());
    };
    runward_os::create_private_dir(dir)?;
    evict(dir, room)?;
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    draft.write_all(&checksum(name, code))?;
    draft.write_all(code)?;
    draft.persist(dir.join(name))?;
    Ok(())
}

/// Keeps the most recently used files that fit. Drafts of killed workers age out with the rest.
fn evict(dir: &Path, room: u64) -> io::Result<()> {
    let mut files: Vec<_> = fs::read_dir(dir)?
        .filter_map(|entry| {
            let entry = entry.ok()?;
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        })
        .collect();
    files.sort();
    let mut total = 0;
    for (count, (_, size, path)) in (1..).zip(files.into_iter().rev()) {
        total += size;
        if total > room || count >= MAX_ENTRIES {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
