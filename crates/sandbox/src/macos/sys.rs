//! The call that confines a process. libSystem exports it, though no public header declares it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};

use crate::seatbelt::Rules;

unsafe extern "C" {
    fn sandbox_init_with_parameters(
        profile: *const c_char,
        flags: u64,
        parameters: *const *const c_char,
        error: *mut *mut c_char,
    ) -> c_int;

    fn sandbox_free_error(error: *mut c_char);
}

/// Holds for this process and all that it starts, and cannot be undone.
pub fn apply(rules: &Rules) -> io::Result<()> {
    let text = CString::new(rules.text.as_str())?;
    let words = rules
        .parameters
        .iter()
        .flat_map(|(name, path)| [name.as_bytes(), path.as_os_str().as_bytes()])
        .map(CString::new)
        .collect::<Result<Vec<_>, _>>()?;
    let parameters: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([null()]).collect();
    let mut error = null_mut();
    // SAFETY: the strings outlive the call, and the list of names and values ends in a null pointer. An error is a C
    // string that is ours to free.
    unsafe {
        if sandbox_init_with_parameters(text.as_ptr(), 0, parameters.as_ptr(), &mut error) == 0 {
            return Ok(());
        }
        if error.is_null() {
            return Err(io::Error::last_os_error());
        }
        let message = CStr::from_ptr(error).to_string_lossy().into_owned();
        sandbox_free_error(error);
        Err(io::Error::other(message))
    }
}
