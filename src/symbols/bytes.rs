//! The bytes of files and of memory.

use crate::os::SharedBytes;

pub type Bytes = gimli::EndianReader<gimli::LittleEndian, SharedBytes>;

/// The number in the first 16 bytes at most.
pub fn little_endian(bytes: &[u8]) -> u128 {
    let mut padded = [0; size_of::<u128>()];
    let length = bytes.len().min(padded.len());
    padded[..length].copy_from_slice(&bytes[..length]);
    u128::from_le_bytes(padded)
}
