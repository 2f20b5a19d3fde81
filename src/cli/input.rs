//! From the paths on the command line to sources: first each path becomes a list of [`Origin`]s, then all are loaded.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use foldhash::HashSet;
use globset::{GlobBuilder, GlobSet};
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::finding::{Code, Finding};
use crate::manifest::{MAX_SOURCE_BYTES, Source};

/// Fewer files than this are read sooner than threads start.
const PARALLEL_FILES: usize = 32;

/// The name that reports give standard input.
pub(super) const STDIN: &str = "<stdin>";

/// What the paths hold.
#[derive(Default)]
pub(super) struct Input {
    pub sources: Vec<Arc<Source>>,
    /// One for each file or folder that would not open.
    pub findings: Vec<Finding>,
}

/// Where one source comes from.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Origin {
    Stdin,
    File(PathBuf),
    /// A path that could not be listed, and why.
    Unlisted(PathBuf, String),
}

impl Input {
    /// Reads files, folders and `-`. A file that several paths lead to is read once.
    pub fn read(paths: &[PathBuf], exclusions: &Exclusions) -> Self {
        let mut seen = HashSet::default();
        let origins = paths.iter().flat_map(|path| origins(path, exclusions));
        let origins: Vec<Origin> = origins.filter(|origin| seen.insert(origin.clone())).collect();
        let loaded: Vec<_> = match origins.len() < PARALLEL_FILES {
            true => origins.iter().map(Origin::load).collect(),
            false => origins.par_iter().map(Origin::load).collect(),
        };
        let mut input = Self::default();
        for outcome in loaded {
            match outcome {
                Ok(source) => input.sources.push(source),
                Err(finding) => input.findings.push(*finding),
            }
        }
        input
    }
}

/// The sources that one path stands for, in sorted order. A file that is named is read whatever its extension.
fn origins(root: &Path, exclusions: &Exclusions) -> Vec<Origin> {
    if root == "-" {
        return vec![Origin::Stdin];
    }
    if exclusions.covers_named(root) {
        return Vec::new();
    }
    if !root.is_dir() {
        return vec![Origin::File(plain(root))];
    }
    let is_hidden_folder = |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir() && entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    walk.filter_entry(|entry| entry.depth() == 0 || !(is_hidden_folder(entry) || exclusions.covers(entry.path())))
        .filter_map(|entry| match entry {
            Ok(entry) => {
                (entry.file_type().is_file() && is_manifest(entry.path())).then(|| Origin::File(plain(entry.path())))
            }
            // A link back up leads only to files that are read anyway, and a dangling link is no folder.
            Err(error) => {
                let (path, cause) = (error.path().unwrap_or(root), error.io_error()?);
                let matters = is_manifest(path) || cause.kind() != io::ErrorKind::NotFound;
                (matters && !exclusions.covers(path)).then(|| Origin::Unlisted(plain(path), cause.to_string()))
            }
        })
        .collect()
}

/// The extensions that kubectl reads in a folder.
fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml" || extension == "json")
}

/// The path with no leading `./`, as CI systems want it.
pub(super) fn plain(path: &Path) -> PathBuf {
    path.strip_prefix(".").unwrap_or(path).into()
}

impl Origin {
    fn load(&self) -> Result<Arc<Source>, Box<Finding>> {
        let (name, bytes) = match self {
            Self::Stdin => (STDIN.into(), read_bounded(io::stdin().lock(), 0)),
            Self::File(path) => (path.to_string_lossy(), read_file(path)),
            Self::Unlisted(path, cause) => (path.to_string_lossy(), Err(io::Error::other(&**cause))),
        };
        let finding = match bytes {
            Ok(bytes) if bytes.len() <= MAX_SOURCE_BYTES => return Ok(Source::new(name, bytes)),
            Ok(_) => Source::too_large(),
            Err(error) => Finding::new(Code::UnreadableFile, format!("cannot read it: {error}")),
        };
        Err(Box::new(Finding { file: Some(name.into()), ..finding }))
    }
}

/// One file, if it can be read.
pub(super) fn load_file(path: PathBuf) -> Option<Arc<Source>> {
    Origin::File(path).load().ok()
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    read_bounded(file, size)
}

/// Reads to the end, or to one byte past the limit on a source.
pub(super) fn read_bounded(reader: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    let most = MAX_SOURCE_BYTES as u64 + 1;
    let mut bytes = Vec::with_capacity(expected.min(most) as usize);
    reader.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Paths to leave out. A pattern matches the end of a path, and a folder that matches is left out whole.
#[derive(Default)]
pub(super) struct Exclusions(GlobSet);

impl Exclusions {
    pub fn new(patterns: &[String]) -> anyhow::Result<Self> {
        let mut set = GlobSet::builder();
        for pattern in patterns {
            let trimmed = pattern.trim_start_matches("./").trim_end_matches('/');
            let glob = if trimmed.starts_with('/') { trimmed.into() } else { format!("**/{trimmed}") };
            let glob = GlobBuilder::new(&glob).literal_separator(true).build();
            set.add(
                glob.map_err(|error| error.kind().clone())
                    .map_err(anyhow::Error::msg)
                    .with_context(|| format!("cannot exclude {pattern:?}"))?,
            );
        }
        Ok(Self(set.build()?))
    }

    fn covers(&self, path: &Path) -> bool {
        self.0.is_match(path)
    }

    /// A hook or a script names files one by one, so their folders count too. Those above the project do not.
    pub fn covers_named(&self, path: &Path) -> bool {
        path.ancestors().take(if path.is_relative() { usize::MAX } else { 1 }).any(|part| self.covers(part))
    }
}
