//! A renderer's output, and the way back from a place in it to the file that it came from.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::original::Original;
use crate::cli::input::load_file;
use crate::finding::{Location, Report};
use crate::manifest::Source;

/// What the files behind a rendering are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Written {
    AsTemplates,
    AsManifests,
    /// They have names, and cannot be opened from here.
    Elsewhere,
}

/// The output of one run of a renderer.
pub struct Rendering {
    /// All of it, in its own order. This is what is checked.
    pub source: Arc<Source>,
    /// The line at which each file's part starts, in order. A file may have several.
    starts: Vec<(u32, String)>,
    written: Written,
}

/// One file's parts of a rendering, joined, and the file itself.
struct File {
    rendered: Arc<Source>,
    source: Option<Arc<Source>>,
    original: Original,
}

impl Rendering {
    /// `owner` is the file to name for what lies before the first of `starts`.
    pub(super) fn new(source: Arc<Source>, mut starts: Vec<(u32, String)>, owner: &str, written: Written) -> Self {
        starts.insert(0, (1, owner.into()));
        Self { source, starts, written }
    }

    /// What reports call the output that a file or folder gives.
    pub(super) fn name_of(path: impl AsRef<Path>) -> String {
        format!("{} (rendered)", path.as_ref().display())
    }

    /// Points a report at the files behind this rendering, and returns the sources that its excerpts then need.
    /// A finding whose line is not certain gets none, or with `show_rendered` its line in the file's output.
    pub fn relocate(&self, report: &mut Report, show_rendered: bool) -> Vec<Arc<Source>> {
        let (files, offsets) = self.files();
        let part_at = |line: u32| {
            let part = self.starts.partition_point(|(start, _)| *start <= line).saturating_sub(1);
            let (start, name) = &self.starts[part];
            let offset = offsets[part];
            (name, &files[name.as_str()], move |line: u32| line.saturating_sub(*start) + offset)
        };
        for finding in report.findings.iter_mut().filter(|f| f.file.as_deref() == Some(self.source.name())) {
            let (name, file, within) = part_at(finding.line.unwrap_or(1));
            finding.file = Some(if show_rendered { file.rendered.name() } else { name }.into());
            finding.line = finding.line.map(&within).filter(|_| show_rendered);
            finding.column = finding.line.and(finding.column);
        }
        for object in report.objects.iter_mut().filter(|object| object.source.file == self.source.name()) {
            let (name, file, within) = part_at(object.source.line);
            let start = within(object.source.line);
            object.source = Location { file: name.clone(), line: file.original.start_of(start).unwrap_or(0) };
            object.findings.iter_mut().for_each(|finding| finding.line = finding.line.map(&within));
            let places = file.original.places(start, &object.findings);
            for (finding, place) in object.findings.iter_mut().zip(places) {
                match place {
                    Some((line, column)) => (finding.line, finding.column) = (Some(line), column),
                    None if show_rendered => finding.file = Some(file.rendered.name().into()),
                    None => (finding.line, finding.column) = (None, None),
                }
            }
        }
        files.into_values().flat_map(|file| file.source.into_iter().chain([file.rendered])).collect()
    }

    /// The files by name, and for each part the line at which it starts in its file's output.
    fn files(&self) -> (BTreeMap<&str, File>, Vec<u32>) {
        let mut outputs: BTreeMap<&str, (String, u32)> = BTreeMap::new();
        let mut offsets = Vec::new();
        let mut lines = self.source.text().split_inclusive('\n');
        for (part, (start, name)) in self.starts.iter().enumerate() {
            let length = self.starts.get(part + 1).map_or(u32::MAX, |(next, _)| next.saturating_sub(*start));
            let (text, count) = outputs.entry(name).or_default();
            offsets.push(*count + 1);
            for line in lines.by_ref().take(length as usize) {
                text.push_str(line);
                *count += 1;
            }
        }
        let file = |name: &str, text: String| {
            let rendered = Source::new(Self::name_of(name), text.into_bytes());
            let is_here = self.written != Written::Elsewhere && Path::new(name).is_file();
            let source = is_here.then(|| load_file(name.into())).flatten();
            let original = match &source {
                Some(source) if self.written == Written::AsTemplates && source.text().contains("{{") => {
                    Original::template(source.text(), rendered.text())
                }
                Some(source) => Original::manifests(source, &rendered),
                None => Original::Unknown,
            };
            File { rendered, source, original }
        };
        (outputs.into_iter().map(|(name, (text, _))| (name, file(name, text))).collect(), offsets)
    }
}
