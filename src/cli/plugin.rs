//! `syncgate check --plugin`: the check as a step of Helm or Kustomize, which own standard output.

use std::io::{self, Write};

use anyhow::{Context, ensure};

use super::input::{STDIN, read_bounded};
use super::print;
use super::renderer::{Rendering, helm, kustomize};
use crate::manifest::{MAX_SOURCE_BYTES, Source};
use crate::plan::{Engine, Options};

/// The program that runs the check.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Plugin {
    /// A post-renderer: it prints its input again if that is accepted.
    Helm,
    /// A validator function: it reads a ResourceList and prints nothing.
    Kustomize,
}

/// What is to be printed if the check passes.
#[derive(Default)]
pub(super) struct Reply(Vec<u8>);

impl Plugin {
    /// Reads what the program hands over.
    pub fn receive(self, options: &mut Options) -> anyhow::Result<(Rendering, Reply)> {
        let input = read_bounded(io::stdin().lock(), 0).context("cannot read standard input")?;
        ensure!(input.len() <= MAX_SOURCE_BYTES, Source::too_large().message);
        match self {
            Self::Helm => {
                options.engine.get_or_insert(Engine::Helm);
                Ok((helm::post_rendered(Source::new(STDIN, input.clone())), Reply(input)))
            }
            Self::Kustomize => Ok((kustomize::validated(Source::new(STDIN, input))?, Reply::default())),
        }
    }
}

impl Reply {
    pub fn send(self) -> anyhow::Result<()> {
        print(|out| out.write_all(&self.0))
    }
}
