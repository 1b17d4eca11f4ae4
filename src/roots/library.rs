//! Reads and parses each thing in a tree once, however many roots use it.

use std::collections::HashMap;
use std::io;
use std::rc::Rc;

use super::code::{Block, Document, Expr, FileName, Module, Syntax, parse_template};
use super::contents::{Contents, Region};
use super::links::Links;
use super::{EntryKind, LARGEST_FILE, Tree, TreeEntry};
use crate::model::{Distribution, ObjectId, RepoPath};

pub struct Library<'a> {
    pub tree: &'a Tree<'a>,
    pub links: Links,
    code: HashMap<(ObjectId, Syntax), Code>,
    settings: HashMap<(ObjectId, Syntax), Rc<Document>>,
    templates: HashMap<ObjectId, Option<Rc<Expr>>>,
    modules: HashMap<(RepoPath, bool), Rc<Module>>,
    contents: HashMap<Region, Rc<Contents>>,
}

#[derive(Clone)]
struct Code {
    blocks: Rc<[Rc<Block>]>,
    broken: bool,
}

impl<'a> Library<'a> {
    pub fn new(tree: &'a Tree<'a>) -> io::Result<Self> {
        Ok(Self {
            tree,
            links: Links::read(tree)?,
            code: HashMap::new(),
            settings: HashMap::new(),
            templates: HashMap::new(),
            modules: HashMap::new(),
            contents: HashMap::new(),
        })
    }

    /// A library for another tree, which parses no file that this one has parsed.
    pub fn beside(&self, tree: &'a Tree<'a>) -> io::Result<Self> {
        Ok(Self {
            code: self.code.clone(),
            settings: self.settings.clone(),
            templates: self.templates.clone(),
            ..Self::new(tree)?
        })
    }

    /// The regular file that a path leads to.
    pub fn file(&self, path: &RepoPath) -> Option<&'a TreeEntry> {
        let entry = self.tree.entry(path).filter(|entry| entry.kind != EntryKind::Symlink);
        entry
            .or_else(|| self.tree.entry(&self.links.follow(path).end?))
            .filter(|entry| entry.kind != EntryKind::Submodule)
    }

    pub fn contents(&mut self, region: &Region) -> Rc<Contents> {
        let known = self.contents.entry(region.clone());
        known.or_insert_with(|| Rc::new(region.contents(self.tree))).clone()
    }

    /// Whether the two engines see different files in `dir`.
    pub fn has_tofu_files(&self, dir: &RepoPath) -> bool {
        let mut names = self.tree.files(dir).filter_map(|file| FileName::of(file.path.name()));
        names.any(|name| name.tofu_only)
    }

    pub fn module(&mut self, dir: &RepoPath, engine: Distribution) -> io::Result<Rc<Module>> {
        let key = (dir.clone(), engine == Distribution::OpenTofu && self.has_tofu_files(dir));
        if let Some(known) = self.modules.get(&key) {
            return Ok(known.clone());
        }
        let named = |file: &'a TreeEntry| Some((FileName::of(file.path.name())?, &file.path));
        let (names, paths): (Vec<_>, Vec<_>) = self.tree.files(dir).filter_map(named).unzip();
        let (mut files, mut broken) = (Vec::new(), None);
        for (name, path) in names.iter().zip(paths) {
            let Some(file) = self.file(path).filter(|_| name.is_read_by(engine, &names)) else {
                continue;
            };
            let code = self.code(file, Syntax::of(path.name()))?;
            broken = broken.or_else(|| code.broken.then(|| path.clone()));
            files.push((*name, code.blocks));
        }
        Ok(self.modules.entry(key).or_insert(Rc::new(Module::merge(files, broken))).clone())
    }

    /// A var file or a backend configuration file.
    pub fn settings(&mut self, file: &TreeEntry, syntax: Syntax) -> io::Result<Rc<Document>> {
        let key = (file.id.clone(), syntax);
        if let Some(known) = self.settings.get(&key) {
            return Ok(known.clone());
        }
        let document = Rc::new(Document::parse(&self.tree.read(file)?, syntax));
        Ok(self.settings.entry(key).or_insert(document).clone())
    }

    /// A template, unless it plainly reads no file.
    pub fn template(&mut self, file: &TreeEntry) -> io::Result<Option<Rc<Expr>>> {
        if let Some(known) = self.templates.get(&file.id) {
            return Ok(known.clone());
        }
        let bytes = self.tree.read(file)?;
        let text = String::from_utf8_lossy(&bytes);
        let is_call = |after: &str| {
            after.trim_start_matches(char::is_alphanumeric).trim_start().starts_with('(')
        };
        let may_read = text.split("file").skip(1).any(is_call);
        let reads_anything = || Expr::Call("file".to_owned(), Vec::new());
        let template = match bytes.len() > LARGEST_FILE {
            true => Some(reads_anything()),
            false => may_read.then(|| parse_template(&text).unwrap_or_else(reads_anything)),
        };
        let template = template.map(Rc::new);
        Ok(self.templates.entry(file.id.clone()).or_insert(template).clone())
    }

    fn code(&mut self, file: &TreeEntry, syntax: Syntax) -> io::Result<Code> {
        let key = (file.id.clone(), syntax);
        if let Some(known) = self.code.get(&key) {
            return Ok(known.clone());
        }
        let document = Document::parse(&self.tree.read(file)?, syntax);
        let code = Code { broken: document.broken, blocks: Block::all(document).into() };
        Ok(self.code.entry(key).or_insert(code).clone())
    }
}
