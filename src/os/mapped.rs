//! Read-only bytes that many readers share: a mapped file, or a section that was decompressed.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct SharedBytes(Arc<Backing>);

#[derive(Debug)]
enum Backing {
    Mapped(memmap2::Mmap),
    Owned(Vec<u8>),
}

impl SharedBytes {
    pub fn map(file: &File) -> io::Result<Self> {
        super::survive_shrinking_files();
        // SAFETY: linkers replace a file rather than write into it, and a file's stamp is checked before its mapping is
        // used again. One that is overwritten all the same reads as other bytes, and every parser checks its bounds.
        let mapping = unsafe { memmap2::Mmap::map(file)? };
        Ok(Self(Arc::new(Backing::Mapped(mapping))))
    }
}

impl From<Vec<u8>> for SharedBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(Backing::Owned(bytes)))
    }
}

impl Deref for SharedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.0 {
            Backing::Mapped(mapping) => mapping,
            Backing::Owned(bytes) => bytes,
        }
    }
}

// SAFETY: the bytes live behind the `Arc` and are never changed, so moving the handle does not move them.
unsafe impl gimli::StableDeref for SharedBytes {}
// SAFETY: a clone shares the same `Arc`, and so the same bytes.
unsafe impl gimli::CloneStableDeref for SharedBytes {}
