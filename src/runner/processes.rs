//! Other processes, as `/proc` shows them.

use std::fs;
use std::path::Path;

use rustix::process::Pid;

/// `None` on a system without `/proc`.
pub fn all() -> Option<impl Iterator<Item = Pid>> {
    let entries = fs::read_dir("/proc").ok()?.flatten();
    Some(entries.filter_map(|entry| number(entry.file_name().to_str()?)))
}

/// At most its first 15 bytes.
pub fn name(pid: Pid) -> Option<String> {
    fs::read_to_string(format!("/proc/{}/comm", pid.as_raw_nonzero())).ok()
}

/// One that has exited is listed until its parent has asked how.
pub fn is_alive(pid: Pid) -> bool {
    // "pid (name) state", and the name may hold anything.
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero()));
    stat.is_ok_and(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with('Z')))
}

pub fn works_in(pid: Pid, directory: &Path) -> bool {
    let link = format!("/proc/{}/cwd", pid.as_raw_nonzero());
    fs::read_link(link).is_ok_and(|place| place.starts_with(directory))
}

fn number(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}
