//! Windows has no sandbox level. This only keeps other users out of the state directory.
#![allow(unsafe_code)]

use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Security::Authorization::{SE_FILE_OBJECT, SetNamedSecurityInfoW};
use windows_sys::Win32::Security::{
    ACL, ACL_REVISION, AddAccessAllowedAceEx, CONTAINER_INHERIT_ACE, CreateWellKnownSid,
    DACL_SECURITY_INFORMATION, GetTokenInformation, InitializeAcl, OBJECT_INHERIT_ACE,
    PROTECTED_DACL_SECURITY_INFORMATION, TOKEN_QUERY, TOKEN_USER, TokenUser, WinLocalSystemSid,
};
use windows_sys::Win32::Storage::FileSystem::FILE_ALL_ACCESS;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

/// Holds a user, a security identifier (68 bytes at most), or a list with two of those, aligned for each.
type Buffer = [u64; 32];
const BUFFER_BYTES: u32 = size_of::<Buffer>() as u32;

fn checked(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Gives `directory`, and all that is or will be in it, to this user and the system alone.
pub fn restrict_to_owner(directory: &Path) -> io::Result<()> {
    let name: Vec<u16> = directory.as_os_str().encode_wide().chain([0]).collect();
    let [mut user, mut system, mut list] = [Buffer::default(); 3];
    let (user, system) = (user.as_mut_ptr().cast::<TOKEN_USER>(), system.as_mut_ptr().cast());
    let list = list.as_mut_ptr().cast::<ACL>();
    let (mut token, mut length) = (null_mut(), BUFFER_BYTES);
    // SAFETY: each call is told the size of the buffer that it fills, and the buffers outlive all the calls. The token
    // is ours to close. `user` is read only after it has been filled.
    let outcome = unsafe {
        checked(CreateWellKnownSid(WinLocalSystemSid, null_mut(), system, &mut length))?;
        checked(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        let handle = token.as_raw_handle();
        checked(GetTokenInformation(handle, TokenUser, user.cast(), BUFFER_BYTES, &mut length))?;
        checked(InitializeAcl(list, BUFFER_BYTES, ACL_REVISION))?;
        for who in [(*user).User.Sid, system] {
            let inherited = OBJECT_INHERIT_ACE | CONTAINER_INHERIT_ACE;
            checked(AddAccessAllowedAceEx(list, ACL_REVISION, inherited, FILE_ALL_ACCESS, who))?;
        }
        let what = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
        let (owner, group) = (null_mut(), null_mut());
        SetNamedSecurityInfoW(name.as_ptr(), SE_FILE_OBJECT, what, owner, group, list, null())
    };
    if outcome == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(outcome.cast_signed())) }
}
