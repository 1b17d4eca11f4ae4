//! What a run knows to be secret before it has a plan.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::Spec;
use crate::redact::{self, Redactor};

/// How much of a root's code is searched for literal credentials.
const MOST_CODE: u64 = 16 << 20;

pub fn redactor(spec: &Spec) -> anyhow::Result<Redactor> {
    let patterns = spec.patterns.iter().map(|pattern| Regex::new(pattern));
    let mut redactor = Redactor::detecting(patterns.collect::<Result<_, _>>()?);
    let environment = redact::in_environment(std::env::vars());
    redactor.learn(spec.secrets.iter().chain(&environment).chain(&literals(spec)));
    Ok(redactor)
}

/// Output can repeat a credential from the code without the name that tells it for one.
fn literals(spec: &Spec) -> Vec<String> {
    let (mut room, mut found) = (MOST_CODE, Vec::new());
    for path in code_files(spec).filter(|path| path.is_file()) {
        let mut bytes = Vec::new();
        // What cannot be read is for the engine to report.
        let _ = File::open(path).and_then(|file| file.take(room).read_to_end(&mut bytes));
        room -= bytes.len() as u64;
        let code = String::from_utf8_lossy(&bytes);
        found.extend(redact::credentials(&code).into_iter().map(|(_, span)| code[span].to_owned()));
    }
    found
}

fn code_files(spec: &Spec) -> impl Iterator<Item = PathBuf> {
    let root = &spec.task.root;
    let dirs = [&root.id.dir].into_iter().chain(&root.modules);
    let dirs = dirs.chain(spec.unit().and_then(|unit| unit.code.as_ref()));
    let listed = dirs.filter_map(|dir| fs::read_dir(spec.work.root_dir(dir)).ok()).flatten();
    let is_code = |path: &Path| path.to_str().is_some_and(redact::is_code);
    let included = spec.unit().into_iter().flat_map(|unit| &unit.files);
    (root.config.var_files.iter().map(|file| spec.root_dir().join(file)))
        .chain(included.map(|file| spec.work.root_dir(file)))
        .chain(listed.flatten().map(|entry| entry.path()).filter(move |path| is_code(path)))
}
