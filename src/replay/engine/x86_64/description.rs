//! The registers as a debugger is told of them.

use super::registers::{Extended, FLOATS, General, Slot, VECTORS};
use std::fmt::Write;
use std::sync::LazyLock;

const TAGS: usize = 4;
/// One bit for each part of the extended registers that is not in its first state.
const PARTS_IN_USE: usize = 512;
const UPPER_HALVES: usize = 576;

#[derive(Clone, Copy)]
enum Storage {
    General(Slot),
    Extended {
        offset: usize,
        length: usize,
    },
    /// `xsave` has one bit for each register, and a debugger wants two.
    Tags,
}

struct Described {
    feature: &'static str,
    name: String,
    bytes: usize,
    kind: &'static str,
    storage: Storage,
}

static REGISTERS: LazyLock<Vec<Described>> = LazyLock::new(|| {
    use Slot::*;
    let mut all = Vec::new();
    let mut add = |feature, name: &str, bytes, kind, storage| {
        all.push(Described { feature, name: name.to_owned(), bytes, kind, storage });
    };
    let extended = |offset, length| Storage::Extended { offset, length };
    for slot in [Rax, Rbx, Rcx, Rdx, Rsi, Rdi, Rbp, Rsp, R8, R9, R10, R11, R12, R13, R14, R15, Rip] {
        let kind = match slot {
            Rip => "code_ptr",
            Rbp | Rsp => "data_ptr",
            _ => "int64",
        };
        add("core", &format!("{slot:?}").to_lowercase(), 8, kind, Storage::General(slot));
    }
    add("core", "eflags", 4, "flags", Storage::General(Flags));
    for slot in [Cs, Ss, Ds, Es, Fs, Gs] {
        add("core", &format!("{slot:?}").to_lowercase(), 4, "int32", Storage::General(slot));
    }
    for index in 0..8 {
        add("core", &format!("st{index}"), 10, "i387_ext", extended(FLOATS + 16 * index, 10));
    }
    add("core", "fctrl", 4, "int", extended(0, 2));
    add("core", "fstat", 4, "int", extended(2, 2));
    add("core", "ftag", 4, "int", Storage::Tags);
    for (name, offset, length) in [("fiseg", 12, 4), ("fioff", 8, 4), ("foseg", 20, 4), ("fooff", 16, 4), ("fop", 6, 2)]
    {
        add("core", name, 4, "int", extended(offset, length));
    }
    for index in 0..16 {
        add("sse", &format!("xmm{index}"), 16, "vec128", extended(VECTORS + 16 * index, 16));
    }
    add("sse", "mxcsr", 4, "int", extended(24, 4));
    add("linux", "orig_rax", 8, "int", Storage::General(OrigRax));
    add("segments", "fs_base", 8, "int", Storage::General(FsBase));
    add("segments", "gs_base", 8, "int", Storage::General(GsBase));
    if is_x86_feature_detected!("avx") {
        for index in 0..16 {
            add("avx", &format!("ymm{index}h"), 16, "uint128", extended(UPPER_HALVES + 16 * index, 16));
        }
    }
    all
});

fn types_of(feature: &str) -> String {
    let mut xml = String::new();
    if feature == "core" {
        xml += r#"<flags id="flags" size="4">"#;
        for (name, bit) in [("CF", 0), ("PF", 2), ("AF", 4), ("ZF", 6), ("SF", 7), ("IF", 9), ("DF", 10), ("OF", 11)] {
            let _ = write!(xml, r#"<field name="{name}" start="{bit}" end="{bit}"/>"#);
        }
        xml += "</flags>";
    } else if feature == "sse" {
        let mut fields = String::new();
        let floats = [("float", "ieee_single", 4), ("double", "ieee_double", 2)];
        let integers =
            [("int8", 16), ("int16", 8), ("int32", 4), ("int64", 2)].map(|(name, count)| (name, name, count));
        for (name, element, count) in floats.into_iter().chain(integers) {
            let _ = write!(xml, r#"<vector id="v{count}_{name}" type="{element}" count="{count}"/>"#);
            let _ = write!(fields, r#"<field name="v{count}_{name}" type="v{count}_{name}"/>"#);
        }
        let _ = write!(xml, r#"<union id="vec128">{fields}<field name="uint128" type="uint128"/></union>"#);
    }
    xml
}

pub static TARGET_XML: LazyLock<String> = LazyLock::new(|| {
    let mut xml = String::from(r#"<?xml version="1.0"?><target version="1.0">"#);
    xml += "<architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>";
    for group in REGISTERS.chunk_by(|one, next| one.feature == next.feature) {
        let feature = group[0].feature;
        let _ = write!(xml, r#"<feature name="org.gnu.gdb.i386.{feature}">{}"#, types_of(feature));
        for Described { name, bytes, kind, storage, .. } in group {
            let set = match storage {
                Storage::General(Slot::OrigRax) => "system",
                Storage::General(_) => "general",
                _ if feature == "core" => "float",
                _ => "vector",
            };
            let _ = write!(xml, r#"<reg name="{name}" bitsize="{}" type="{kind}" group="{set}"/>"#, bytes * 8);
        }
        xml += "</feature>";
    }
    xml + "</target>"
});

/// Which of the registers on the stack each physical one is does not matter here: both forms go by the physical ones.
fn wide_tags(in_use: u8) -> u16 {
    (0..8).filter(|index| in_use >> index & 1 == 0).map(|index| 3 << (2 * index)).sum()
}

/// A GDB that was built without XML cannot read the description, and expects the registers from before AVX.
pub fn encode(general: &General, extended: &Extended, is_described: bool) -> Vec<u8> {
    let mut encoded = Vec::new();
    for register in REGISTERS.iter().filter(|register| is_described || register.feature != "avx") {
        let mut bytes = match register.storage {
            Storage::General(slot) => general[slot].to_le_bytes().to_vec(),
            Storage::Extended { offset, length } => extended.0[offset..offset + length].to_vec(),
            Storage::Tags => wide_tags(extended.0[TAGS]).to_le_bytes().to_vec(),
        };
        bytes.resize(register.bytes, 0);
        encoded.extend(bytes);
    }
    encoded
}

/// Changes what `encoded` has, and leaves the rest.
pub fn decode(mut encoded: &[u8], general: &mut General, extended: &mut Extended) {
    let before = extended.clone();
    for register in REGISTERS.iter() {
        let Some(bytes) = encoded.split_off(..register.bytes) else { break };
        let number = || bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte));
        match register.storage {
            Storage::General(slot) => general[slot] = number(),
            Storage::Extended { offset, length } => extended.0[offset..][..length].copy_from_slice(&bytes[..length]),
            Storage::Tags => {
                extended.0[TAGS] =
                    (0..8).filter(|index| number() >> (2 * index) & 3 != 3).map(|index| 1 << index).sum();
            }
        }
    }
    if *extended != before {
        extended.0[PARTS_IN_USE] |= if is_x86_feature_detected!("avx") { 0b111 } else { 0b11 };
    }
}
