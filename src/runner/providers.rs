//! The providers that runs share, so that each is downloaded once.
//!
//! A package is kept under the hash of its files, as a lock file spells it, and a run is offered only
//! what its own lock file names. So whatever one run leaves, no other is made to use it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use regex::Regex;
use rustix::fs::OFlags;
use sha2::{Digest, Sha256};

use super::session::Session;
use super::{RunDir, Spec};

const LONGEST_LOCK_FILE: u64 = 1 << 20;

/// One provider of a lock file.
#[derive(Debug, PartialEq, Eq)]
struct Locked {
    /// Where a plugin cache has it: `HOST/NAMESPACE/TYPE/VERSION/PLATFORM`.
    place: PathBuf,
    /// In hex, one for each platform.
    hashes: Vec<String>,
}

/// Links into the run's own plugin cache what the store has of the root's lock file.
pub fn offer(spec: &Spec) {
    let Some(store) = &spec.providers else { return };
    for provider in locked(spec) {
        let (Some(kept), link) =
            (provider.kept_in(store), spec.work.plugin_cache().join(&provider.place))
        else {
            continue;
        };
        // The engine installs whatever is not there.
        let _ = link.parent().map(fs::create_dir_all).map(|_| symlink(kept, &link));
    }
}

/// Copies what the run has downloaded to where its commands cannot change it any more.
pub fn gather(session: &mut Session<'_>) {
    let spec = session.spec;
    let Some(store) = &spec.providers else { return };
    for provider in locked(spec).into_iter().filter(|it| it.kept_in(store).is_none()) {
        let package = spec.work.plugin_cache().join(&provider.place);
        // From a local mirror, an engine only makes a link.
        if package.symlink_metadata().is_ok_and(|about| about.is_dir())
            && let Err(error) = keep(&package, &provider, &session.dir.providers())
        {
            session.log.say(&format!("[{} is not shared: {error:#}]", provider.place.display()));
        }
    }
}

impl RunDir {
    /// Moves what a finished run gathered into the store, each package in one step.
    pub fn publish_providers(&self, store: &Path) {
        let packages = fs::read_dir(self.providers()).into_iter().flatten().flatten();
        for package in packages.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b".")) {
            // Fails when another run has brought the same.
            let _ = fs::rename(package.path(), store.join(package.file_name()));
        }
    }

    fn providers(&self) -> PathBuf {
        self.path().join("providers")
    }
}

impl Locked {
    fn kept_in(&self, store: &Path) -> Option<PathBuf> {
        self.hashes.iter().map(|hash| store.join(hash)).find(|path| path.is_dir())
    }
}

fn locked(spec: &Spec) -> Vec<Locked> {
    let mut text = String::new();
    let file = open_plain(&spec.root_dir().join(".terraform.lock.hcl"));
    let _ = file.and_then(|file| file.take(LONGEST_LOCK_FILE).read_to_string(&mut text));
    read_lock_file(&text, &platform())
}

/// What this misses is only downloaded again, and the engine checks all that it finds.
fn read_lock_file(text: &str, platform: &str) -> Vec<Locked> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let name = r"\w[\w.:+-]*";
        let provider =
            format!(r#"provider "({name}/{name}/{name})" \{{\s*version\s*= "({name})"([^}}]*)"#);
        [&provider, r#""h1:([\w+/=]{44})""#].map(|it| Regex::new(it).expect("the pattern is valid"))
    });
    let [provider, hash] = &*PATTERNS;
    let read = |(_, [address, version, rest]): (&str, [&str; 3])| {
        let hashes = hash.captures_iter(rest).filter_map(|found| STANDARD.decode(&found[1]).ok());
        Locked {
            place: [address, version, platform].iter().collect(),
            hashes: hashes.map(hex::encode).collect(),
        }
    };
    provider.captures_iter(text).map(|found| read(found.extract())).collect()
}

/// As Go names it.
fn platform() -> String {
    let system = std::env::consts::OS.replace("macos", "darwin");
    format!(
        "{system}_{}",
        std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64")
    )
}

/// The hash is of the bytes that are written, so the original may change meanwhile.
fn keep(package: &Path, provider: &Locked, outbox: &Path) -> Result<()> {
    fs::create_dir_all(outbox)?;
    let draft = tempfile::tempdir_in(outbox)?;
    let (mut files, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(dir) = pending.pop() {
        fs::create_dir_all(draft.path().join(&dir))?;
        for entry in fs::read_dir(package.join(&dir))? {
            let entry = entry?;
            let name = dir.join(entry.file_name());
            if entry.file_type()?.is_dir() {
                pending.push(name);
            } else {
                let hash = copy(&entry.path(), &draft.path().join(&name))?;
                let name = name.to_str().filter(|name| !name.contains('\n'));
                files.push((name.context("a file has an odd name")?.to_owned(), hash));
            }
        }
    }
    files.sort();
    let listing = String::from_iter(files.iter().map(|(name, hash)| format!("{hash}  {name}\n")));
    let hash = hex::encode(Sha256::digest(listing));
    ensure!(provider.hashes.contains(&hash), "it is not what the lock file names");
    Ok(fs::rename(draft.path(), outbox.join(hash))?)
}

fn copy(from: &Path, to: &Path) -> io::Result<String> {
    // A file's mode is no part of the hash, so no run gets to choose it.
    let mut target = File::options().write(true).create_new(true).mode(0o555).open(to)?;
    let (mut source, mut hasher, mut buffer) =
        (open_plain(from)?, Sha256::new(), vec![0; 128 << 10]);
    while let read @ 1.. = source.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
        target.write_all(&buffer[..read])?;
    }
    target.sync_all()?;
    Ok(hex::encode(hasher.finalize()))
}

/// The repository's code may have left a link or a pipe there.
pub fn open_plain(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, rustix::fs::Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is no plain file")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_file_names_no_place_outside_the_cache() {
        let block = |address: &str, version: &str| {
            let hash = STANDARD.encode([0xab; 32]);
            format!(
                "provider \"{address}\" {{\n  version = \"{version}\"\n  hashes = [\"h1:{hash}\", \"zh:00\"]\n}}\n"
            )
        };
        let text = [("../../a", "1"), ("h.test/a/b", "1.0.0"), ("h/a/b", ".."), ("/a/b", "1")];
        let text = String::from_iter(text.map(|(address, version)| block(address, version)));
        let only = Locked { place: "h.test/a/b/1.0.0/p".into(), hashes: vec!["ab".repeat(32)] };
        assert_eq!(read_lock_file(&text, "p"), [only]);
    }

    #[test]
    fn a_package_is_not_kept_under_another_s_hash() {
        let (package, outbox) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(package.path().join("terraform-provider-b"), "poison").unwrap();
        let provider = Locked { place: PathBuf::new(), hashes: vec!["ab".repeat(32)] };
        assert!(keep(package.path(), &provider, outbox.path()).is_err());
        assert_eq!(fs::read_dir(outbox.path()).unwrap().count(), 0);
    }
}
