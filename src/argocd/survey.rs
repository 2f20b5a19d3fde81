//! What Argo CD's settings say of an Application: where it goes, as whom, and within which project.

use super::project::Project;
use super::{Api, Application, Error};
use crate::engine::Offline;
use crate::finding::{Code, Finding};
use crate::schema::builtin::{DEFAULT, NEWEST, OLDEST};
use crate::syntax::{Json, Version};

/// How Argo CD names the cluster that it runs in.
const IN_CLUSTER: &str = "https://kubernetes.default.svc";

/// A cluster that is registered with Argo CD.
#[derive(Debug, Default)]
pub struct Destination {
    /// Its URL.
    pub server: String,
    /// Its name.
    pub name: String,
    /// Its release, if Argo CD has been in touch with it.
    pub version: Option<Version>,
}

impl Destination {
    /// Whether it is the cluster that Argo CD runs in.
    pub fn is_local(&self) -> bool {
        self.server == IN_CLUSTER
    }

    /// What stands in for it where it is not asked.
    pub fn offline(&self) -> Offline {
        let version = self.version.map_or(DEFAULT, |version| version.clamp(OLDEST, NEWEST));
        Offline { version, live: Vec::new(), schema_locations: Vec::new() }
    }

    /// The warning of a sync that was checked offline for want of a way to reach it.
    pub fn out_of_reach(&self, help: &str) -> Finding {
        let message = format!("no context is given for the cluster {}, so the sync was checked offline", self.server);
        Finding::new(Code::PartlyChecked, message).help(help)
    }
}

/// The surroundings of an Application's syncs.
#[derive(Debug)]
pub struct Survey {
    /// The cluster that it syncs to.
    pub destination: Destination,
    /// The project's ServiceAccount, if Argo CD impersonates one.
    pub user: Option<String>,
    pub(super) project: Project,
}

impl Survey {
    /// Asks Argo CD.
    pub async fn of(api: &Api, application: &Application) -> Result<Self, Error> {
        let (wanted, namespace) = application.destination();
        let cluster = match (wanted["server"].text(), wanted["name"].text()) {
            ("", "") => return Err(Error::Api("the Application has no destination".into())),
            ("", name) => api.cluster("name", name),
            (server, _) => api.cluster("server", server.trim_end_matches('/')),
        };
        let (cluster, project, settings) =
            futures::try_join!(cluster, api.project(application.project()), api.settings())?;
        let destination = Destination {
            server: cluster["server"].text().into(),
            name: cluster["name"].text().into(),
            version: cluster["info"]["serverVersion"].text().parse().ok(),
        };
        let project = Project::new(project);
        let mut user = None;
        if settings["impersonationEnabled"].is_true() {
            let lacking =
                || Error::Api("Argo CD impersonates, and the project names no account for this destination".into());
            user = Some(project.account(&destination, namespace, application.namespace()).ok_or_else(lacking)?);
        }
        Ok(Self { destination, user, project })
    }
}
