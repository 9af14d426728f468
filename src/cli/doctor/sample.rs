//! Builds the program that `doctor` debugs.

use crate::instance::Config;
use crate::os;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const BUILD_LIMIT: Duration = Duration::from_secs(60);
const SOURCE: &str = include_str!("tiny.c");
const COMPILERS: [&str; 7] = ["c++", "g++", "clang++", "cl", "cc", "gcc", "clang"];

pub struct Sample {
    pub path: PathBuf,
    pub compiler: PathBuf,
    pub is_cpp: bool,
}

impl Sample {
    pub fn build(folder: &Path, config: &Config) -> Result<Self, String> {
        let mut failure = "No C compiler (cc, gcc or clang) was found".to_owned();
        let path = folder.join(format!("tiny{}", std::env::consts::EXE_SUFFIX));
        for name in COMPILERS {
            let Ok(compiler) = which::which_in(name, Some(&config.finder.search_path), folder) else { continue };
            let is_cpp = name.ends_with("++") || name == "cl";
            let source = if is_cpp { "tiny.cpp" } else { "tiny.c" };
            std::fs::write(folder.join(source), SOURCE)
                .map_err(|error| format!("The sample cannot be written ({error})"))?;
            let mut command = Command::new(&compiler);
            if name == "cl" {
                command.args(["/Zi", "/EHsc", "/MD", source]);
            } else {
                command.args(["-g", "-O0", source, "-o"]).arg(&path);
            }
            let said = match os::output_of(command.current_dir(folder), BUILD_LIMIT) {
                Ok(_) if path.is_file() => return Ok(Self { path, compiler, is_cpp }),
                Ok(output) => output.last_words.join(" "),
                Err(error) => error.to_string(),
            };
            failure = format!("{} could not build the sample ({said})", compiler.display());
        }
        Err(failure)
    }
}
