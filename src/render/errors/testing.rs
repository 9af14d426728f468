//! The words for tests that cannot be run.

use crate::model::TestError;
use crate::render::testing::names;
use crate::render::words::count;
use std::fmt;

const FRAMEWORKS: &str = "googletest, Catch2, doctest or Boost.Test";

impl fmt::Display for TestError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoFramework { program, is_wrapper: true } => write!(
                out,
                "none of the arguments of {program} is a program with {FRAMEWORKS}, so no test can be chosen; \
                 choose it in args as the wrapper allows, and give test=\"*\""
            ),
            Self::NoFramework { program, .. } => {
                write!(
                    out,
                    "{program} has no symbols of {FRAMEWORKS}; leave out test, or build it with -g and do not strip it"
                )
            }
            Self::NoSuchTest { asked, nearest, count: all, unbuilt } => {
                write!(
                    out,
                    "no test is named {}; the nearest of {}: {}",
                    names([asked]),
                    count(*all, "test"),
                    names(nearest)
                )?;
                if *unbuilt > 0 {
                    write!(
                        out,
                        ". It may be in a program that is not built; CTest lacks that of {}",
                        count(*unbuilt, "test")
                    )?;
                }
                Ok(())
            }
            Self::NotNamed { folder, first, count: all } => write!(
                out,
                "{} is a CMake build folder; give test, or \"*\" for all. It has {}, such as {}",
                folder.display(),
                count(*all, "test"),
                names(first)
            ),
            Self::NoCtest => out.write_str("ctest is not on PATH; install CMake, or name the test's executable"),
            Self::CtestFailed { folder, words } => {
                write!(out, "ctest cannot list the tests of {} (it must be 3.14 or later): {words}", folder.display())
            }
            Self::NoTests(folder) => {
                write!(out, "CTest knows no tests in {}; build it, or name the test's executable", folder.display())
            }
            Self::NotBuilt(name) => write!(out, "CTest does not find the program of {}; build it first", names([name])),
            Self::OutputRedirected => out
                .write_str("with test, stdout cannot go to a file, since failures are read from it; leave out the `>`"),
        }
    }
}
