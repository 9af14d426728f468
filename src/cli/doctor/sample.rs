//! Builds the program that `doctor` debugs.

use crate::instance::Config;
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCE: &str = include_str!("tiny.c");
const COMPILERS: [&str; 7] = ["c++", "g++", "clang++", "cl", "cc", "gcc", "clang"];

pub struct Sample {
    pub path: PathBuf,
    pub compiler: PathBuf,
    pub is_cpp: bool,
}

impl Sample {
    pub fn build(folder: &Path, config: &Config) -> Option<Self> {
        let path = folder.join(format!("tiny{}", std::env::consts::EXE_SUFFIX));
        for name in COMPILERS {
            let Ok(compiler) = which::which_in(name, Some(&config.finder.search_path), folder) else { continue };
            let is_cpp = name.ends_with("++") || name == "cl";
            let source = if is_cpp { "tiny.cpp" } else { "tiny.c" };
            std::fs::write(folder.join(source), SOURCE).ok()?;
            let mut command = Command::new(&compiler);
            if name == "cl" {
                command.args(["/Zi", "/EHsc", "/MD", source]);
            } else {
                command.args(["-g", "-O0", source, "-o"]).arg(&path);
            }
            if command.current_dir(folder).output().is_ok_and(|output| output.status.success()) {
                return Some(Self { path, compiler, is_cpp });
            }
        }
        None
    }
}
