//! Systems without Landlock.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use super::paths::Access;

pub enum Wall {}

impl Wall {
    pub fn around(_: &[(PathBuf, Access)]) -> io::Result<Self> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn enter(&self) -> io::Result<()> {
        match *self {}
    }
}

pub fn describe() -> Result<String, &'static str> {
    Err("only Linux has Landlock")
}

pub fn shield_memory() -> io::Result<()> {
    Ok(())
}
