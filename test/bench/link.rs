//! A stretch of network in front of an API server. It passes bytes on, and knows nothing of TLS.

use std::sync::{Arc, atomic::AtomicUsize, atomic::Ordering};
use std::time::Duration;

use anyhow::Result;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::{mpsc, watch},
    time::Instant,
};

pub(crate) struct Link {
    pub port: u16,
    /// Each way. With `None`, nothing gets through and nothing is closed.
    pub delay: watch::Sender<Option<Duration>>,
    bytes: Arc<AtomicUsize>,
}

impl Link {
    pub(crate) async fn start(server_port: u16) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (port, (sender, delay)) =
            (listener.local_addr()?.port(), watch::channel(Some(Duration::ZERO)));
        let bytes = Arc::<AtomicUsize>::default();
        let counted = bytes.clone();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let far = TcpStream::connect(("127.0.0.1", server_port)).await?;
                near.set_nodelay(true)?;
                far.set_nodelay(true)?;
                let (near, far) = (near.into_split(), far.into_split());
                tokio::spawn(carry(near.0, far.1, delay.clone(), counted.clone()));
                tokio::spawn(carry(far.0, near.1, delay.clone(), counted.clone()));
            }
            anyhow::Ok(())
        });
        Ok(Self { port, delay: sender, bytes })
    }

    /// Both ways, with TLS and without the headers of TCP and IP.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }
}

async fn carry(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    mut delay: watch::Receiver<Option<Duration>>,
    counted: Arc<AtomicUsize>,
) -> Result<()> {
    let (send, mut in_flight) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = from.read(&mut buffer).await? {
            send.send((Instant::now(), buffer[..length].to_vec()))?;
        }
        anyhow::Ok(())
    });
    while let Some((sent, bytes)) = in_flight.recv().await {
        let delay = delay.wait_for(Option::is_some).await?.unwrap_or_default();
        if !delay.is_zero() {
            tokio::time::sleep_until(sent + delay).await;
        }
        counted.fetch_add(bytes.len(), Ordering::Relaxed);
        to.write_all(&bytes).await?;
    }
    Ok(())
}
