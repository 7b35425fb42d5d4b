//! The WebAssembly runtime, and what stands for it in a build without the `wasm` feature.

#[cfg(not(feature = "wasm"))]
pub use absent::{Cache, run};
#[cfg(feature = "wasm")]
pub use runward_wasi::{Cache, run};

#[cfg(not(feature = "wasm"))]
mod absent {
    use std::io::Write;
    use std::path::Path;

    use runward_workspace::Guest;

    /// As for a module that cannot be run.
    const CANNOT_RUN: i32 = 126;

    #[derive(Clone)]
    pub struct Cache;

    impl Cache {
        /// # Safety
        ///
        /// Nothing is required. The signature is that of the real cache.
        #[expect(unsafe_code)]
        pub unsafe fn new(_: &Path) -> Self {
            Self
        }
    }

    pub fn run(path: &str, _: Option<&str>, _: &Cache, mut guest: Guest<'_>) -> i32 {
        let sentence = format!(
            "{path} cannot be run: this runward was built without WebAssembly (the cargo feature `wasm`)."
        );
        writeln!(guest.stderr, "wasm: {sentence}").ok();
        guest.report.notes.push(sentence);
        CANNOT_RUN
    }
}
