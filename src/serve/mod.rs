//! A read-only web front: one page, and the small JSON API that it uses.
//!
//! One thread keeps the connections (`connections.rs`) and routes requests (`http.rs`). The handlers of
//! `api/` run on other threads (`workers.rs`).

mod api;
mod connections;
mod groups;
mod http;
mod reply;
mod snapshot;
mod workers;

use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use tokio::runtime::{self, Runtime};

use self::api::Site;
use self::snapshot::Latest;
use crate::audit::AuditOptions;
use crate::error::At;
use crate::support::macros::impl_debug;
use crate::{Progress, Result};

/// A server for one index.
pub struct Server {
    listener: tokio::net::TcpListener,
    runtime: Runtime,
    address: SocketAddr,
    router: axum::Router,
}

impl_debug!(Server { address });

impl Server {
    /// Opens the index and listens at `address`. Port 0 takes any that is free.
    pub fn bind(index: &Path, address: SocketAddr) -> Result<Self> {
        Self::bind_with_options(index, address, AuditOptions::default())
    }

    /// Like [`bind`](Self::bind), with the `options` by which it finds groups.
    pub fn bind_with_options(
        index: &Path,
        address: SocketAddr,
        options: AuditOptions,
    ) -> Result<Self> {
        let router = http::build_router(Site::new(Latest::open(index, options)?));
        let listen = || -> std::io::Result<Self> {
            let listener = TcpListener::bind(address)?;
            listener.set_nonblocking(true)?;
            let address = listener.local_addr()?;
            let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
            let listener =
                runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
            Ok(Self { listener, runtime, address, router })
        };
        listen().at(address.to_string().as_ref())
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers requests until `progress` cancels.
    pub fn run(&self, progress: &dyn Progress) {
        self.runtime.block_on(connections::serve(&self.listener, &self.router, progress));
    }
}
