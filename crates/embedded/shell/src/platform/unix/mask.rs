//! Which thread takes signals. It has to be the shell's, or a trap could run later than the command after the `kill`.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

/// For this thread, and those that it starts afterwards.
pub fn take_signals(takes: bool) {
    let (how, mut all) =
        (if takes { libc::SIG_UNBLOCK } else { libc::SIG_BLOCK }, MaybeUninit::uninit());
    // SAFETY: sigfillset initialises the whole set.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(how, all.as_ptr(), std::ptr::null_mut());
    }
}
