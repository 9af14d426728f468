//! The files that a linker has put into a PDB.

use pdb2::PDB;
use std::fs::File;

const FOLDER: &str = "/src/files/";

/// The name and content of each. The PDB must have been read whole before.
pub fn natvis_files(pdb: File) -> Vec<(String, Vec<u8>)> {
    read(pdb).unwrap_or_default()
}

fn read(pdb: File) -> pdb2::Result<Vec<(String, Vec<u8>)>> {
    let mut streams = PDB::open(pdb)?;
    let information = streams.pdb_information()?;
    let mut files = Vec::new();
    for named in information.stream_names()?.iter() {
        let name = named.name.to_string();
        if let Some(path) = name.strip_prefix(FOLDER).filter(|path| path.ends_with(".natvis"))
            && let Some(stream) = streams.raw_stream(named.stream_id)?
        {
            files.push((path.to_owned(), stream.as_slice().to_vec()));
        }
    }
    Ok(files)
}
