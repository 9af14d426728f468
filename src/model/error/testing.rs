//! Why the tests that were asked for cannot be run.

use std::path::PathBuf;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TestError {
    NoFramework {
        program: String,
        is_wrapper: bool,
    },
    /// `nearest` are some of the `count` that there are. `unbuilt` of CTest's have no program yet.
    NoSuchTest {
        asked: String,
        nearest: Vec<String>,
        count: usize,
        unbuilt: usize,
    },
    /// A build folder was given with no test.
    NotNamed {
        folder: PathBuf,
        first: Vec<String>,
        count: usize,
    },
    NoCtest,
    /// With its last words.
    CtestFailed {
        folder: PathBuf,
        words: String,
    },
    NoTests(PathBuf),
    NotBuilt(String),
    OutputRedirected,
}
