//! Telling a full disk from the errors that it causes.

use super::App;
use crate::config::ByteSize;

/// With less than this, an apply might not even save its `errored.tfstate`.
const RESERVE: u64 = 8_000_000;

#[derive(Debug, thiserror::Error)]
#[error("the server's disk is full, with {0} left; make room, or lower `--disk-budget`")]
pub struct DiskFull(ByteSize);

impl App {
    /// Leads with the full disk, if there is one.
    pub fn blame_disk(&self, error: anyhow::Error) -> anyhow::Error {
        match self.check_disk() {
            Ok(()) => error,
            Err(full) => error.context(full),
        }
    }

    /// A disk that does not say how much is left is taken to have room.
    pub fn check_disk(&self) -> Result<(), DiskFull> {
        let disk = rustix::fs::statvfs(self.data.path()).ok().filter(|disk| disk.f_blocks > 0);
        match disk.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)) {
            Some(left) if left < RESERVE => Err(DiskFull(ByteSize(left))),
            _ => Ok(()),
        }
    }
}
