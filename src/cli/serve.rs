//! `patchdex serve`

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use super::Context;
use super::audit_options::AuditArgs;
use crate::error::At;
use crate::serve::Server;
use crate::{Error, Progress, Result};

const DEFAULT_PORT: u16 = 8096;
/// Asks the system for any port that is free.
const ANY_PORT: u16 = 0;

/// Explore an index in the browser
#[derive(clap::Args)]
#[command(after_help = "Example:\n  patchdex serve photos.pdx")]
pub(super) struct Args {
    /// The index's directory
    index: PathBuf,
    #[arg(long, value_name = "N", help = port_help())]
    port: Option<u16>,
    /// The address to listen on. Anyone who can reach it can see every indexed photo
    #[arg(long, value_name = "IP", default_value_t = Ipv4Addr::LOCALHOST.into())]
    host: IpAddr,
    #[command(flatten)]
    audit: AuditArgs,
}

fn port_help() -> String {
    format!("The port; 0 takes any that is free [default: {DEFAULT_PORT}, or any if that is taken]")
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let bind = |port| {
            Server::bind_with_options(
                &self.index,
                (self.host, port).into(),
                self.audit.to_options(),
            )
        };
        let server = match bind(self.port.unwrap_or(DEFAULT_PORT)) {
            Err(Error::Io { source, .. })
                if self.port.is_none() && source.kind() == io::ErrorKind::AddrInUse =>
            {
                bind(ANY_PORT)
            }
            outcome => outcome,
        }?;
        writeln!(io::stdout(), "http://{}/", server.address()).at(super::table::stdout())?;
        context.console.note("open that address in a browser; Ctrl-C stops the server");
        server.run(&context.console);
        Ok(())
    }
}
