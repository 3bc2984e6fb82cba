//! `jobferry ui`: a web page on loopback, which talks to the manager as the user.
//!
//! Every page is drawn here, from what `live` keeps current. The browser asks for its page again a
//! few times a second, and changes only what differs.

mod actions;
mod guard;
mod live;
mod pages;
mod routes;

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use crate::{cluster::Access, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The loopback address to serve on. Port 0 takes a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0", value_parser = loopback)]
    listen: SocketAddr,
    /// Only print the page's URL
    #[arg(long)]
    no_browser: bool,
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let address: SocketAddr =
        text.parse().map_err(|_| "give an IP address and a port, as in 127.0.0.1:8080")?;
    address.ip().is_loopback().then_some(address).ok_or(
        "the page holds your credentials, so it is served only on loopback. From another machine, use ssh -L",
    )
}

pub(crate) async fn run(access: &Access, Args { listen, no_browser }: Args) -> Result<()> {
    let manager = live::Manager::new(access.manager().await?);
    let listener =
        TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    let address = listener.local_addr()?;
    let guard = Arc::new(guard::Guard::new(address.port())?);
    let namespace =
        access.namespace.as_ref().map(|it| format!("&namespace={it}")).unwrap_or_default();
    let url = |token: &str| format!("http://{address}/?token={token}{namespace}");

    output::result(url(guard.secret()))?;
    output::progress("Whoever has this URL acts as you, until Ctrl-C.");
    if !no_browser {
        // Other users of the machine can read a browser's arguments.
        let url = url(&guard.single_use_token()?);
        tokio::task::spawn_blocking(|| {
            if let Err(error) = open::that(url) {
                output::progress(format!(
                    "No browser has opened ({}). Open the URL yourself.",
                    error.kind()
                ));
            }
        });
    }
    Ok(axum::serve(listener, routes::router(manager, guard)).await?)
}
