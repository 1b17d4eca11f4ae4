//! The files that a comment or the configuration names for the engine. Their paths stay inside the
//! repository as written, but only the checkout shows where links lead.

use std::path::Path;

use anyhow::{Result, ensure};

use super::Spec;
use crate::config::BackendSetting;
use crate::gate::Action;

pub fn check(spec: &Spec) -> Result<()> {
    // An apply's values come from the saved plan, and hooks have no root that a path could be from.
    if matches!(spec.task.action, Action::Apply { .. } | Action::Hooks(_)) {
        return Ok(());
    }
    let config = &spec.task.root.config;
    let given = spec.task.engine_args().iter().filter_map(|arg| arg.strip_prefix("-var-file="));
    let is_listed = |file: &str| {
        let mut dirs = spec.var_file_dirs.iter().filter_map(|dir| dir.canonicalize().ok());
        file.starts_with('/') && dirs.any(|dir| stays_inside(Path::new(file), &dir))
    };
    let given = given.filter(|file| !is_listed(file));
    let backend =
        config.backend_config.iter().filter_map(|entry| match BackendSetting::of(entry) {
            BackendSetting::File(file) => Some(file),
            BackendSetting::Pair { .. } => None,
        });
    let checkout = spec.work.checkout().canonicalize()?;
    for file in config.var_files.iter().map(String::as_str).chain(given).chain(backend) {
        ensure!(
            stays_inside(&spec.root_dir().join(file), &checkout),
            "`{file}` leaves the repository through a symbolic link; name a file inside it"
        );
    }
    Ok(())
}

/// Judges by as much of the path as exists. A missing file is for the engine to report.
fn stays_inside(path: &Path, checkout: &Path) -> bool {
    let existing = path.ancestors().find(|step| step.symlink_metadata().is_ok());
    existing.is_some_and(|step| step.canonicalize().is_ok_and(|real| real.starts_with(checkout)))
}
