//! What pre-workflow hooks wrote, as the server reads it: a layer over a commit's tree.
//!
//! It is never unpacked here, and never goes into the mirror, since it may hold secrets.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::bundle::{self, Preface};
use super::spec::CHECKOUT;
use crate::config::ByteSize;
use crate::model::{ObjectId, RepoPath};
use crate::roots::{Blobs, EntryKind, LARGEST_FILE, TreeEntry};

const MOST_FILES: usize = 200_000;
const MOST_BYTES: ByteSize = ByteSize(2_000_000_000);

/// The new files that git does not ignore.
#[derive(Serialize, Deserialize)]
pub struct Untracked(pub Vec<RepoPath>);

pub struct Generated {
    pub untracked: Vec<RepoPath>,
    entries: Vec<TreeEntry>,
    /// Whatever was removed or written over.
    gone: BTreeSet<RepoPath>,
    contents: File,
    /// Where each file starts in `contents`, and its length.
    places: HashMap<ObjectId, (u64, usize)>,
}

/// The generated files, and under them the commit's.
pub struct Layered<'a>(pub Option<&'a Generated>, pub &'a dyn Blobs);

impl Generated {
    /// `scratch` is a directory that no run can read.
    pub fn read(archive: &Path, scratch: &Path) -> Result<Self> {
        let Preface { about: Untracked(untracked), removed, .. } = bundle::preface(archive)?;
        let mut generated = Self {
            untracked,
            entries: Vec::new(),
            gone: removed.iter().filter_map(|path| in_repo(path)).collect(),
            contents: tempfile::tempfile_in(scratch)?,
            places: HashMap::new(),
        };
        let mut bytes = 0;
        for entry in bundle::open(archive)?.entries()? {
            let entry = entry?;
            bytes += entry.size();
            ensure!(
                generated.entries.len() < MOST_FILES && bytes <= MOST_BYTES.0,
                "the hooks left more than {MOST_FILES} files or {MOST_BYTES} in the checkout"
            );
            generated.add(entry)?;
        }
        Ok(generated)
    }

    fn add(&mut self, mut entry: tar::Entry<impl Read>) -> Result<()> {
        let header = entry.header();
        let (kind, is_executable) = (header.entry_type(), header.mode()? & 0o100 != 0);
        let Some(path) = in_repo(&entry.path()?).filter(|_| !kind.is_dir()) else { return Ok(()) };
        let mut start = Vec::new();
        let kind = if kind.is_symlink() {
            start.extend(&*entry.link_name_bytes().context("a link leads nowhere")?);
            EntryKind::Symlink
        } else {
            (&mut entry).take(LARGEST_FILE as u64 + 1).read_to_end(&mut start)?;
            if is_executable { EntryKind::Executable } else { EntryKind::File }
        };
        let (mut hasher, mut rest) = (Sha256::new_with_prefix(&start), vec![0; 4096]);
        while let read @ 1.. = entry.read(&mut rest)? {
            hasher.update(&rest[..read]);
        }
        let id: ObjectId = hex::encode(hasher.finalize()).parse()?;
        self.places.insert(id.clone(), (self.contents.stream_position()?, start.len()));
        self.contents.write_all(&start)?;
        self.gone.insert(path.clone());
        self.entries.push(TreeEntry { path, kind, id });
        Ok(())
    }

    pub fn lay_over(&self, entries: &mut Vec<TreeEntry>) {
        // A submodule that a hook has checked out is a directory now.
        let is_filled = |dir: &RepoPath| self.entries.iter().any(|it| it.path.below(dir).is_some());
        entries.retain(|entry| !self.gone.contains(&entry.path));
        entries.retain(|entry| entry.kind != EntryKind::Submodule || !is_filled(&entry.path));
        entries.extend(self.entries.iter().cloned());
    }
}

impl Blobs for Layered<'_> {
    fn read(&self, id: &ObjectId) -> io::Result<Vec<u8>> {
        let place = self.0.and_then(|top| Some((&top.contents, top.places.get(id)?)));
        let Some((contents, (start, length))) = place else { return self.1.read(id) };
        let mut bytes = vec![0; *length];
        contents.read_exact_at(&mut bytes, *start)?;
        Ok(bytes)
    }
}

fn in_repo(name: &Path) -> Option<RepoPath> {
    RepoPath::top().join(&name.strip_prefix(CHECKOUT).ok()?.to_string_lossy())
}
