//! Kills that wait for nothing, and the evidence to judge them by.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::process::processes_in;
use super::{Webhook, World};

impl World {
    /// With SIGKILL, even in the middle of a webhook. They are lost until it starts again.
    pub fn crash_server(&self) {
        self.courier.redirect(None);
        self.server.kill();
    }

    /// Ends this world's run processes with SIGKILL, and leaves their engines. Returns how many.
    pub fn kill_runs(&self) -> usize {
        let is_run = |pid: &Pid| {
            let line = fs::read(format!("/proc/{}/cmdline", pid.as_raw_nonzero()));
            line.is_ok_and(|line| line.starts_with(b"mangrove\0run\0"))
        };
        let runs = processes_in(self.dir.path()).into_iter().filter(is_run);
        runs.filter(|run| kill_process(*run, Signal::KILL).is_ok()).count()
    }

    pub fn webhook_count(&self) -> usize {
        self.courier.count()
    }

    pub fn webhooks_since(&self, count: usize) -> Vec<Webhook> {
        self.courier.since(count)
    }
}
