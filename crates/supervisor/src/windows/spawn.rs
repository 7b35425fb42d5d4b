//! Starts a program.
//!
//! `std::process::Command` cannot start one inside a Job Object, so a quick child could leave before it is put there.
//! It also hands on every inheritable handle of the whole process, and adds `.exe` to a name that has no extension.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Threading::{
    CREATE_UNICODE_ENVIRONMENT, CreateProcessW, DeleteProcThreadAttributeList,
    EXTENDED_STARTUPINFO_PRESENT, InitializeProcThreadAttributeList,
    PROC_THREAD_ATTRIBUTE_HANDLE_LIST, PROC_THREAD_ATTRIBUTE_JOB_LIST, PROCESS_CREATION_FLAGS,
    PROCESS_INFORMATION, STARTF_USESTDHANDLES, STARTUPINFOEXW, STARTUPINFOW,
    UpdateProcThreadAttribute,
};

use super::command_line::{self, Environment};
use super::job_object::JobObject;
use super::process::Process;
use super::sys::{checked, owned, size, wide};

pub struct Command<'a> {
    pub path: &'a Path,
    pub args: &'a [String],
    pub env: &'a Environment,
    pub cwd: &'a Path,
    /// Three different handles. The program inherits no other.
    pub stdio: [&'a File; 3],
    pub job: Option<&'a JobObject>,
    pub flags: PROCESS_CREATION_FLAGS,
}

pub fn spawn(command: &Command<'_>) -> io::Result<Process> {
    let mut line = command_line::join(command.path, command.args)?;
    let (path, cwd, env) = (wide(command.path), wide(command.cwd), command.env.block()?);
    let stdio = command.stdio.map(AsRawHandle::as_raw_handle);
    for handle in stdio {
        // SAFETY: the handle is open, and only a flag changes.
        checked(unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) })?;
    }
    let job = command.job.map(|job| job.as_handle().as_raw_handle());
    let mut attributes = Attributes::new()?;
    attributes.set(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, &stdio)?;
    if job.is_some() {
        attributes.set(PROC_THREAD_ATTRIBUTE_JOB_LIST, job.as_slice())?;
    }
    let startup = STARTUPINFOEXW {
        StartupInfo: STARTUPINFOW {
            cb: size::<STARTUPINFOEXW>(),
            dwFlags: STARTF_USESTDHANDLES,
            hStdInput: stdio[0],
            hStdOutput: stdio[1],
            hStdError: stdio[2],
            ..Default::default()
        },
        lpAttributeList: attributes.as_ptr(),
    };
    let mut started = PROCESS_INFORMATION::default();
    // SAFETY: each string ends in a NUL, all that is pointed to outlives the call, and the two handles are new.
    unsafe {
        checked(CreateProcessW(
            path.as_ptr(),
            line.as_mut_ptr(),
            null(),
            null(),
            true.into(),
            command.flags | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT,
            env.as_ptr().cast(),
            cwd.as_ptr(),
            (&raw const startup).cast(),
            &mut started,
        ))?;
        drop(owned(started.hThread));
        Ok(Process { handle: owned(started.hProcess)?, pid: started.dwProcessId })
    }
}

/// The list keeps pointers to what it is given, hence the lifetime.
struct Attributes<'a> {
    memory: Vec<usize>,
    given: Vec<&'a [HANDLE]>,
}

impl<'a> Attributes<'a> {
    const COUNT: u32 = 2;

    fn new() -> io::Result<Self> {
        let mut bytes = 0;
        // SAFETY: the first call only says how much memory the second needs.
        unsafe {
            InitializeProcThreadAttributeList(null_mut(), Self::COUNT, 0, &mut bytes);
            let mut memory = vec![0_usize; bytes.div_ceil(size_of::<usize>())];
            let list = memory.as_mut_ptr().cast();
            checked(InitializeProcThreadAttributeList(list, Self::COUNT, 0, &mut bytes))?;
            Ok(Self { memory, given: Vec::new() })
        }
    }

    fn as_ptr(&mut self) -> *mut c_void {
        self.memory.as_mut_ptr().cast()
    }

    fn set(&mut self, attribute: u32, handles: &'a [HANDLE]) -> io::Result<()> {
        self.given.push(handles);
        let (value, bytes) = (handles.as_ptr().cast(), size_of_val(handles));
        // SAFETY: the list is initialised, and `handles` outlives it.
        checked(unsafe {
            UpdateProcThreadAttribute(
                self.as_ptr(),
                0,
                attribute as usize,
                value,
                bytes,
                null_mut(),
                null(),
            )
        })
    }
}

impl Drop for Attributes<'_> {
    fn drop(&mut self) {
        // SAFETY: the list is initialised, and is not used again.
        unsafe { DeleteProcThreadAttributeList(self.as_ptr()) };
    }
}
