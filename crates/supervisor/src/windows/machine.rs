//! What a server needs to know of its machine, and to arrange for its own process.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, IntoRawHandle};
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{
    CloseHandle, HANDLE_FLAG_INHERIT, SetHandleInformation, WIN32_ERROR,
};
use windows_sys::Win32::Globalization::GetOEMCP;
use windows_sys::Win32::System::Console::{
    FlushConsoleInputBuffer, GetStdHandle, STD_ERROR_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE,
    SetStdHandle,
};
use windows_sys::Win32::System::Registry::{
    HKEY_CURRENT_USER, KEY_READ, REG_OPTION_VOLATILE, RegCloseKey, RegCreateKeyExW,
    RegQueryInfoKeyW,
};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};

use super::sys::{checked, size, wide};

/// Differs after each restart of the machine: it is when a registry key that lives only in memory was made.
pub fn boot_id() -> io::Result<String> {
    let succeeded = |code: WIN32_ERROR| match code {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code.cast_signed())),
    };
    let (name, mut key, mut made) =
        (wide(r"Software\runward-boot"), null_mut(), Default::default());
    // SAFETY: the name ends in a NUL, each other pointer is null or to a local, and the key is closed once.
    unsafe {
        succeeded(RegCreateKeyExW(
            HKEY_CURRENT_USER,
            name.as_ptr(),
            0,
            null(),
            REG_OPTION_VOLATILE,
            KEY_READ,
            null(),
            &mut key,
            null_mut(),
        ))?;
        let (text, n) = (null_mut(), null_mut());
        let asked = RegQueryInfoKeyW(key, text, n, n, n, n, n, n, n, n, n, &mut made);
        RegCloseKey(key);
        succeeded(asked)?;
    }
    Ok(format!("{:08x}{:08x}", made.dwHighDateTime, made.dwLowDateTime))
}

pub fn physical_memory() -> u64 {
    let mut memory = MEMORYSTATUSEX { dwLength: size::<MEMORYSTATUSEX>(), ..Default::default() };
    // SAFETY: the structure states its own size.
    unsafe { GlobalMemoryStatusEx(&mut memory) };
    memory.ullTotalPhys
}

/// The code page that console programs write in.
pub fn oem_code_page() -> Option<u16> {
    // SAFETY: it takes no argument.
    unsafe { GetOEMCP() }.try_into().ok()
}

/// Handles have no limit to raise.
pub fn raise_descriptor_limit() -> Option<u64> {
    None
}

pub fn delegated_cgroup() -> Option<PathBuf> {
    None
}

/// A child inherits our standard handles even when it is given others, and would hold a caller's pipes open.
pub fn keep_stdio_from_children() {
    for stream in [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE] {
        // SAFETY: it changes only a flag, and fails harmlessly on a handle that is not open.
        unsafe { SetHandleInformation(GetStdHandle(stream), HANDLE_FLAG_INHERIT, 0) };
    }
}

/// Closes the stream that it replaces.
pub fn redirect_stderr(file: File) -> io::Result<()> {
    let _no_writer = io::stderr().lock();
    // SAFETY: the standard library looks the handle up for each write, and the lock keeps writes out meanwhile.
    unsafe {
        let earlier = GetStdHandle(STD_ERROR_HANDLE);
        checked(SetStdHandle(STD_ERROR_HANDLE, file.into_raw_handle()))?;
        if earlier != GetStdHandle(STD_OUTPUT_HANDLE) {
            CloseHandle(earlier);
        }
    }
    Ok(())
}

/// Drops what was typed into `console` before a question was asked.
pub fn discard_typed_input(console: &File) -> io::Result<()> {
    // SAFETY: the handle is open.
    checked(unsafe { FlushConsoleInputBuffer(console.as_raw_handle()) })
}
