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

/// `None` for one that has exited, which is listed until its parent has asked how.
pub fn group(pid: Pid) -> Option<Pid> {
    // "pid (name) state parent group", and the name may hold anything.
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let fields = Some(stat.rsplit_once(") ")?.1).filter(|fields| !fields.starts_with('Z'))?;
    number(fields.split(' ').nth(2)?)
}

pub fn works_in(pid: Pid, directory: &Path) -> bool {
    let link = format!("/proc/{}/cwd", pid.as_raw_nonzero());
    fs::read_link(link).is_ok_and(|place| place.starts_with(directory))
}

fn number(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}
