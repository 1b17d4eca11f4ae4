//! A release's archive, to the binary in it.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};
use zip::ZipArchive;

use crate::model::{Distribution, Version};

const LARGEST_BINARY: u64 = 1 << 30;

/// Of the archive for this machine.
pub fn name(engine: Distribution, version: &Version) -> String {
    let system = match std::env::consts::OS {
        "macos" => "darwin",
        other => other,
    };
    let processor = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    let format = match engine {
        Distribution::Terraform => "zip",
        Distribution::OpenTofu => "tar.gz",
    };
    format!("{}_{version}_{system}_{processor}.{format}", engine.program())
}

/// Looks `name` up in a `SHA256SUMS` file.
pub fn checksum(sums: &str, name: &str) -> Option<Vec<u8>> {
    let mut lines = sums.lines().filter_map(|line| line.trim().split_once(' '));
    hex::decode(lines.find(|(_, file)| file.trim_start() == name)?.0).ok()
}

pub fn install(engine: Distribution, mut file: File, checksum: &[u8], target: &Path) -> Result<()> {
    ensure!(sha256(&mut file)? == checksum, "it does not have the published checksum");
    // What a crash leaves under this name, the next try replaces.
    let draft = target.with_added_extension("~");
    let installed = unpack(engine, file, &draft).and_then(|()| Ok(fs::rename(&draft, target)?));
    installed.inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn sha256(file: &mut File) -> io::Result<Vec<u8>> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    file.rewind()?;
    loop {
        match file.read(&mut buffer)? {
            0 => return file.rewind().map(|()| hasher.finalize().to_vec()),
            read => hasher.update(&buffer[..read]),
        }
    }
}

/// Only the engine is taken out, so the archive's paths decide nothing.
fn unpack(engine: Distribution, archive: File, to: &Path) -> Result<()> {
    let program = engine.program();
    let missing = || format!("there is no `{program}` in it");
    if engine == Distribution::Terraform {
        return write(ZipArchive::new(archive)?.by_name(program).with_context(missing)?, to);
    }
    for entry in tar::Archive::new(GzDecoder::new(archive).take(2 * LARGEST_BINARY)).entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(program) {
            return write(entry, to);
        }
    }
    bail!(missing())
}

fn write(binary: impl Read, to: &Path) -> Result<()> {
    let mut file = File::create(to)?;
    let size = io::copy(&mut binary.take(LARGEST_BINARY), &mut file)?;
    ensure!(size < LARGEST_BINARY, "it unpacks to more than any engine does");
    file.set_permissions(Permissions::from_mode(0o755))?;
    Ok(file.sync_all()?)
}
