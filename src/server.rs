//! The sync API and the admission endpoint.
#![allow(unused)]

/// The flags of `syncgate serve`.
#[derive(Debug, clap::Args)]
pub struct Args {}

/// Serves until told to stop.
pub async fn serve(args: Args) -> anyhow::Result<()> {
    todo!()
}

/// The client of the sync API, for `syncgate check --server`.
pub mod client {
    use std::{path::Path, sync::Arc};

    use crate::{finding::Report, manifest::Source, plan::Options};

    /// A running server.
    #[derive(Debug)]
    pub struct Client {}

    impl Client {
        /// Reads the CA and the token.
        pub fn new(url: &str, ca_file: Option<&Path>, token_file: &Path) -> anyhow::Result<Self> {
            todo!()
        }
        /// Checks a sync there. With a name, the sync stays pending.
        pub async fn check(
            &self,
            name: Option<&str>,
            sources: &[Arc<Source>],
            options: &Options,
        ) -> anyhow::Result<Report> {
            todo!()
        }
        /// The last report of a sync.
        pub async fn report(&self, name: &str) -> anyhow::Result<Report> {
            todo!()
        }
    }
}
