//! The kernel's own record of a process tree. No process can leave it, and all end when it is closed.
#![allow(unsafe_code)]

use std::io;
use std::mem::offset_of;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::System::JobObjects::{
    CreateJobObjectW, JOB_OBJECT_LIMIT_ACTIVE_PROCESS, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_JOB_MEMORY, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_AND_IO_ACCOUNTING_INFORMATION, JOBOBJECT_BASIC_PROCESS_ID_LIST,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JOBOBJECTINFOCLASS,
    JobObjectBasicAndIoAccountingInformation, JobObjectBasicProcessIdList,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};

use super::process::Process;
use super::sys::{checked, owned, size};
use crate::Cost;

/// The list's two counts come before its ids.
const LIST_HEADER: usize =
    offset_of!(JOBOBJECT_BASIC_PROCESS_ID_LIST, ProcessIdList) / size_of::<usize>();
/// A tree with more is described by these.
const MAX_PROCESSES: usize = 1 << 14;

pub struct JobObject(OwnedHandle);

impl JobObject {
    pub fn new(max_processes: u64, max_bytes: Option<u64>) -> io::Result<Self> {
        // SAFETY: a handle that it returns is new.
        let job = Self(unsafe { owned(CreateJobObjectW(null(), null())) }?);
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // A crash would otherwise wait for somebody to close a dialog.
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
            | JOB_OBJECT_LIMIT_ACTIVE_PROCESS
            | max_bytes.map_or(0, |_| JOB_OBJECT_LIMIT_JOB_MEMORY);
        limits.BasicLimitInformation.ActiveProcessLimit =
            max_processes.try_into().unwrap_or(u32::MAX);
        limits.JobMemoryLimit = max_bytes.unwrap_or(0) as usize;
        // SAFETY: the handle is open, and the structure is the one for this class.
        checked(unsafe {
            SetInformationJobObject(
                job.0.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size::<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(),
            )
        })?;
        Ok(job)
    }

    /// Ends every process at one stroke.
    pub fn terminate(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }

    /// The job's own live processes.
    pub fn processes(&self) -> Vec<Process> {
        let mut list = vec![0_usize; LIST_HEADER + MAX_PROCESSES];
        // SAFETY: any bytes are valid as numbers.
        unsafe { self.query(JobObjectBasicProcessIdList, list.as_mut_slice()) };
        let pids = list[LIST_HEADER..].iter().take_while(|pid| **pid != 0);
        pids.filter_map(|pid| Process::open((*pid).try_into().ok()?))
            .filter(|process| process.exit_code().is_none() && !process.is_console_host())
            .collect()
    }

    pub fn written_bytes(&self) -> u64 {
        let mut account = JOBOBJECT_BASIC_AND_IO_ACCOUNTING_INFORMATION::default();
        // SAFETY: it holds only numbers.
        unsafe { self.query(JobObjectBasicAndIoAccountingInformation, &mut account) };
        account.IoInfo.WriteTransferCount
    }

    pub fn cost(&self) -> Cost {
        let mut account = JOBOBJECT_BASIC_AND_IO_ACCOUNTING_INFORMATION::default();
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // SAFETY: they hold only numbers.
        unsafe {
            self.query(JobObjectBasicAndIoAccountingInformation, &mut account);
            self.query(JobObjectExtendedLimitInformation, &mut limits);
        }
        // In tenths of a microsecond.
        let ticks = account.BasicInfo.TotalUserTime + account.BasicInfo.TotalKernelTime;
        let cpu = std::time::Duration::from_micros(ticks.unsigned_abs() / 10);
        Cost { cpu, peak_memory_bytes: limits.PeakJobMemoryUsed as u64 }
    }

    /// # Safety
    /// Any bytes are a valid `T`.
    unsafe fn query<T: ?Sized>(&self, class: JOBOBJECTINFOCLASS, answer: &mut T) {
        let (handle, bytes) = (self.0.as_raw_handle(), size_of_val(answer) as u32);
        // SAFETY: the handle is open, and the answer is as large as stated.
        unsafe {
            QueryInformationJobObject(handle, class, (&raw mut *answer).cast(), bytes, null_mut())
        };
    }
}

impl AsHandle for JobObject {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.0.as_handle()
    }
}
