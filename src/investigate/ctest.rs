//! The tests of a CMake build folder, as CTest would run them.

use crate::model::{Environment, TestError};
use crate::os;
use serde::Deserialize;
use serde_json::Value;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const LISTING_LIMIT: Duration = Duration::from_secs(20);
const TEST_FILE: &str = "CTestTestfile.cmake";
/// A folder with several configurations lists nothing unless one is named. These have debug info.
const CONFIGURATIONS: [&str; 2] = ["Debug", "RelWithDebInfo"];
const PATH_SEPARATOR: &str = if cfg!(windows) { ";" } else { ":" };
/// They decide for CTest whether a test has passed, or what must run before it. We apply none of them.
const UNAPPLIED: [&str; 4] = ["WILL_FAIL", "PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION", "FIXTURES_REQUIRED"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CtestEntry {
    pub name: String,
    /// Empty if its program has not been built.
    pub command: Vec<String>,
    pub cwd: PathBuf,
    pub env: Environment,
    pub is_disabled: bool,
    pub unapplied: Vec<&'static str>,
}

#[derive(Deserialize)]
struct CtestListing {
    tests: Vec<ListedEntry>,
}

#[derive(Deserialize)]
struct ListedEntry {
    name: String,
    #[serde(default)]
    command: Vec<String>,
    #[serde(default)]
    properties: Vec<ListedProperty>,
}

#[derive(Deserialize)]
struct ListedProperty {
    name: String,
    value: Value,
}

pub fn is_build_folder(folder: &Path) -> bool {
    folder.join(TEST_FILE).is_file() || folder.join("CMakeCache.txt").is_file()
}

/// The one that the folder was made with, or else any.
fn find_ctest(folder: &Path, search_path: &OsStr) -> Option<PathBuf> {
    let cache = folder.ancestors().find_map(|folder| std::fs::read_to_string(folder.join("CMakeCache.txt")).ok());
    let own = cache
        .iter()
        .flat_map(|cache| cache.lines())
        .find_map(|line| line.strip_prefix("CMAKE_CTEST_COMMAND:INTERNAL="));
    own.into_iter().chain(["ctest"]).find_map(|name| which::which_in(name, Some(search_path), folder).ok())
}

pub fn entries(folder: &Path, search_path: &OsStr) -> Result<Vec<CtestEntry>, TestError> {
    if !folder.join(TEST_FILE).is_file() {
        return Err(TestError::NoTests(folder.to_owned()));
    }
    let ctest = find_ctest(folder, search_path).ok_or(TestError::NoCtest)?;
    let mut entries = list(&ctest, folder, None)?;
    for configuration in CONFIGURATIONS {
        if entries.iter().all(|entry| entry.command.is_empty()) {
            entries = list(&ctest, folder, Some(configuration))?;
        }
    }
    if entries.is_empty() { Err(TestError::NoTests(folder.to_owned())) } else { Ok(entries) }
}

fn list(ctest: &Path, folder: &Path, configuration: Option<&str>) -> Result<Vec<CtestEntry>, TestError> {
    let failed = |words: String| TestError::CtestFailed { folder: folder.to_owned(), words };
    // Even a listing empties the log of the last real run, in the folder that CTest is started in.
    let scratch = tempfile::tempdir().map_err(|error| failed(error.to_string()))?;
    let reference = format!("subdirs([==[{}]==])\n", folder.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
    std::fs::write(scratch.path().join(TEST_FILE), reference).map_err(|error| failed(error.to_string()))?;

    let mut command = Command::new(ctest);
    command.arg("--show-only=json-v1").current_dir(scratch.path());
    if let Some(configuration) = configuration {
        command.args(["-C", configuration]);
    }
    let output = os::output_of(&command, LISTING_LIMIT).map_err(|error| failed(error.to_string()))?;
    let listing: CtestListing =
        serde_json::from_str(&output.stdout).map_err(|_| failed(output.last_words.join(" ")))?;
    Ok(listing.tests.into_iter().map(|test| entry_of(test, folder)).collect())
}

fn entry_of(test: ListedEntry, folder: &Path) -> CtestEntry {
    let property = |name: &str| test.properties.iter().find(|property| property.name == name).map(|found| &found.value);
    let settings = |name: &str| {
        let items = property(name).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(|item| item.as_str()?.split_once('='))
    };
    let mut env: Environment = settings("ENVIRONMENT").map(|(name, value)| (name.into(), value.into())).collect();
    let unmodified = env.clone();
    for (name, modification) in settings("ENVIRONMENT_MODIFICATION") {
        modify(&mut env, &unmodified, name, modification);
    }
    CtestEntry {
        cwd: property("WORKING_DIRECTORY")
            .and_then(Value::as_str)
            .map_or_else(|| folder.to_owned(), |cwd| folder.join(cwd)),
        env,
        is_disabled: property("DISABLED") == Some(&Value::Bool(true)),
        unapplied: UNAPPLIED.into_iter().filter(|name| property(name).is_some_and(|value| *value != false)).collect(),
        name: test.name,
        command: test.command,
    }
}

/// `modification` is an operation, a colon and a value.
fn modify(env: &mut Environment, unmodified: &Environment, name: &str, modification: &str) {
    let (operation, value) = modification.split_once(':').unwrap_or((modification, ""));
    let present = env.remove(name).or_else(|| std::env::var(name).ok()).unwrap_or_default();
    let separator = match operation.rsplit_once('_') {
        _ if present.is_empty() => "",
        Some(("path_list", _)) => PATH_SEPARATOR,
        Some(("cmake_list", _)) => ";",
        _ => "",
    };
    let modified = match operation {
        "reset" => unmodified.get(name).cloned(),
        // We can only add to our own environment, so one of ours is emptied instead.
        "unset" => std::env::var_os(name).map(|_| String::new()),
        _ if operation.ends_with("_append") => Some(format!("{present}{separator}{value}")),
        _ if operation.ends_with("_prepend") => Some(format!("{value}{separator}{present}")),
        _ => Some(value.to_owned()),
    };
    env.extend(modified.map(|value| (name.to_owned(), value)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modifications_follow_the_environment() {
        let test = serde_json::from_str(
            r#"{"name": "t", "properties": [
                {"name": "ENVIRONMENT_MODIFICATION", "value":
                    ["LIST_A=cmake_list_prepend:0", "TEXT_B=string_append:x=y", "GONE_C=unset:", "KEPT_D=set:2", "KEPT_D=reset:"]},
                {"name": "ENVIRONMENT", "value": ["LIST_A=1", "GONE_C=1", "KEPT_D=1"]},
                {"name": "WILL_FAIL", "value": true}]}"#,
        );
        let entry = entry_of(test.unwrap(), Path::new("build"));
        let expected = [("KEPT_D", "1"), ("LIST_A", "0;1"), ("TEXT_B", "x=y")];
        assert_eq!(entry.env, expected.map(|(name, value)| (name.to_owned(), value.to_owned())).into());
        assert_eq!((entry.cwd.as_path(), &entry.unapplied[..]), (Path::new("build"), &["WILL_FAIL"][..]));
    }
}
