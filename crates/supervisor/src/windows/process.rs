//! One process, and what can be learnt of it.
#![allow(unsafe_code)]

use std::mem::offset_of;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null_mut;

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{UNICODE_STRING, WAIT_OBJECT_0};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    GetExitCodeProcess, INFINITE, OpenProcess, PEB, PROCESS_BASIC_INFORMATION,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, PROCESS_VM_READ,
    QueryFullProcessImageNameW, RTL_USER_PROCESS_PARAMETERS, WaitForSingleObject,
};

use super::sys::{checked, owned, size};

const MAX_PATH_UNITS: usize = 1024;

pub struct Process {
    pub handle: OwnedHandle,
    pub pid: u32,
}

impl Process {
    pub fn open(pid: u32) -> Option<Self> {
        let least = PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE;
        // SAFETY: a handle that it returns is new.
        let open = |access| unsafe { owned(OpenProcess(access, 0, pid)) }.ok();
        Some(Self { handle: open(least | PROCESS_VM_READ).or_else(|| open(least))?, pid })
    }

    pub fn wait(&self) {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.handle.as_raw_handle(), INFINITE) };
    }

    /// `None` while it runs. The code of a crash, such as 0xC0000005, is negative.
    pub fn exit_code(&self) -> Option<i32> {
        let (handle, mut code) = (self.handle.as_raw_handle(), 0);
        // SAFETY: the handle is open.
        let has_exited = unsafe {
            WaitForSingleObject(handle, 0) == WAIT_OBJECT_0
                && GetExitCodeProcess(handle, &mut code) != 0
        };
        has_exited.then_some(code.cast_signed())
    }

    /// The system starts one for each console, inside the job, and it ends a moment after its last program.
    pub fn is_console_host(&self) -> bool {
        self.program().is_some_and(|path| path.to_lowercase().ends_with(r"\system32\conhost.exe"))
    }

    pub fn program(&self) -> Option<String> {
        let (mut path, mut units) = ([0; MAX_PATH_UNITS], MAX_PATH_UNITS as u32);
        let handle = self.handle.as_raw_handle();
        // SAFETY: the handle is open, and the buffer is as long as stated.
        checked(unsafe { QueryFullProcessImageNameW(handle, 0, path.as_mut_ptr(), &mut units) })
            .ok()?;
        Some(String::from_utf16_lossy(&path[..units as usize]))
    }

    pub fn parent(&self) -> Option<u32> {
        self.basics()?.InheritedFromUniqueProcessId.try_into().ok()
    }

    pub fn command_line(&self) -> Option<String> {
        let pointer_at =
            |address| Some(usize::from_le_bytes(self.read(address, 8)?.try_into().ok()?));
        let block = self.basics()?.PebBaseAddress.addr();
        let line = pointer_at(block + offset_of!(PEB, ProcessParameters))?
            .checked_add(offset_of!(RTL_USER_PROCESS_PARAMETERS, CommandLine))?;
        let length = u16::from_le_bytes(self.read(line, 2)?.try_into().ok()?);
        let text =
            self.read(pointer_at(line + offset_of!(UNICODE_STRING, Buffer))?, length.into())?;
        let units: Vec<u16> = text.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        Some(String::from_utf16_lossy(&units))
    }

    /// What is resident, and what is its alone.
    pub fn memory_bytes(&self) -> (u64, u64) {
        let (handle, mut memory) = (self.handle.as_raw_handle(), Default::default());
        // SAFETY: the handle is open, and the structure is as large as stated.
        unsafe { K32GetProcessMemoryInfo(handle, &mut memory, size::<PROCESS_MEMORY_COUNTERS>()) };
        (memory.WorkingSetSize as u64, memory.PagefileUsage as u64)
    }

    fn basics(&self) -> Option<PROCESS_BASIC_INFORMATION> {
        let mut basics = PROCESS_BASIC_INFORMATION::default();
        // SAFETY: the handle is open, and the structure is as large as stated.
        let status = unsafe {
            NtQueryInformationProcess(
                self.handle.as_raw_handle(),
                ProcessBasicInformation,
                (&raw mut basics).cast(),
                size::<PROCESS_BASIC_INFORMATION>(),
                null_mut(),
            )
        };
        (status >= 0).then_some(basics)
    }

    fn read(&self, address: usize, length: usize) -> Option<Vec<u8>> {
        let (handle, mut bytes) = (self.handle.as_raw_handle(), vec![0_u8; length]);
        let address = std::ptr::without_provenance(address);
        // SAFETY: the buffer is as long as stated, and the system checks the other process's address.
        let read = unsafe {
            ReadProcessMemory(handle, address, bytes.as_mut_ptr().cast(), length, null_mut())
        };
        checked(read).ok().map(|()| bytes)
    }
}
