//! A saved plan is one archive: everything that planning added to the working directory. That is the
//! plan file, the lock file, fetched modules, the backend's settings and any generated file. With the
//! commit that it names, it is all that an apply needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use super::spec::{Spec, WorkDir};
use super::terragrunt::CACHE;
use crate::gate::Engine;
use crate::model::Revision;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub engine: Engine,
    pub revision: Revision,
    /// From the plan, to be kept out of the output of its apply.
    pub secrets: BTreeSet<String>,
}

/// What a working directory holds, closely enough to tell what changes in it.
pub struct Snapshot(BTreeMap<PathBuf, Stamp>);

#[derive(PartialEq)]
enum Stamp {
    Directory,
    File { size: u64, inode: u64, changed: (i64, i64) },
}

impl Snapshot {
    pub fn take(spec: &Spec) -> io::Result<Self> {
        let (work, own_cache) = (&spec.work, spec.root_dir().join(CACHE));
        let mut stamps = BTreeMap::new();
        let mut directories = vec![work.0.clone()];
        while let Some(directory) = directories.pop() {
            for entry in fs::read_dir(directory)? {
                let entry = entry?;
                let (path, about) = (entry.path(), entry.metadata()?);
                // Providers are large, and the lock file pins them. Terragrunt sets up the units that
                // this one depends on again, to read their outputs.
                if path.ends_with(".git")
                    || path.ends_with(".terraform/providers")
                    || path == work.plugin_cache()
                    || path == work.temp_dir()
                    || (path.ends_with(CACHE) && path != own_cache)
                {
                    continue;
                }
                if about.is_dir() {
                    directories.push(path.clone());
                    stamps.insert(path, Stamp::Directory);
                } else if about.is_file() || about.is_symlink() {
                    let changed = (about.ctime(), about.ctime_nsec());
                    stamps.insert(
                        path,
                        Stamp::File { size: about.size(), inode: about.ino(), changed },
                    );
                }
            }
        }
        Ok(Self(stamps))
    }

    /// Archives what has appeared or changed since this snapshot.
    pub fn bundle(&self, spec: &Spec, manifest: &Manifest, target: &Path) -> Result<()> {
        let work = &spec.work;
        // A new file, so as not to write through a link that the plan left here.
        File::create_new(work.manifest())?.write_all(&serde_json::to_vec(manifest)?)?;
        let file = BufWriter::new(File::create(target)?);
        let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::fast()));
        archive.follow_symlinks(false);
        for (path, stamp) in Self::take(spec)?.0 {
            if self.0.get(&path) != Some(&stamp) {
                archive.append_path_with_name(&path, path.strip_prefix(&work.0)?)?;
            }
        }
        Ok(archive.into_inner()?.finish()?.flush()?)
    }
}

pub fn unpack(bundle: &Path, work: &WorkDir) -> Result<Manifest> {
    tar::Archive::new(GzDecoder::new(BufReader::new(File::open(bundle)?))).unpack(&work.0)?;
    Ok(serde_json::from_slice(&fs::read(work.manifest())?)?)
}
