//! A TCP relay on loopback: a Service in front of replicas, or a link to the API server that can be cut.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::support::*;

pub struct Relay {
    pub address: String,
    targets: Arc<watch::Sender<Vec<String>>>,
    _task: JoinSet<()>,
}

impl Relay {
    /// Hands new connections to the targets in turn.
    pub fn to(targets: &[&str]) -> Self {
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let shared = Arc::new(watch::Sender::default());
        let mut task = JoinSet::new();
        block_on(async { task.spawn(run(listener, shared.clone())) });
        let relay = Self { address, targets: shared, _task: task };
        relay.aim_at(targets);
        relay
    }

    /// As with a Service's endpoints, open connections stay. With no target at all, they are cut.
    pub fn aim_at(&self, targets: &[&str]) {
        self.targets.send_replace(targets.iter().map(|&target| target.into()).collect());
    }

    /// A user's kubeconfig that reaches the API server through this relay.
    pub fn kubeconfig(&self, plane: &ControlPlane, user: &str) -> PathBuf {
        let direct = std::fs::read_to_string(plane.kubeconfig(user)).unwrap();
        plane.folder().write(&unique("relayed"), direct.replace(address_of(plane), &self.address))
    }
}

pub fn address_of(plane: &ControlPlane) -> &str {
    plane.url().trim_start_matches("https://")
}

async fn run(listener: TcpListener, targets: Arc<watch::Sender<Vec<String>>>) {
    let mut connections = JoinSet::new();
    for turn in 0.. {
        let Ok((mut client, _)) = listener.accept().await else { continue };
        while connections.try_join_next().is_some() {}
        let mut targets = targets.subscribe();
        let current = targets.borrow().clone();
        let Some(target) = current.get(turn % current.len().max(1)).cloned() else { continue };
        connections.spawn(async move {
            let mut server = TcpStream::connect(target).await.ok()?;
            client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
            tokio::select! {
                copied = tokio::io::copy_bidirectional(&mut client, &mut server) => copied.ok(),
                _ = targets.wait_for(Vec::is_empty) => None,
            }
        });
    }
}
