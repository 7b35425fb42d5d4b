//! One machine: sessions, journal, queue and recovery.
