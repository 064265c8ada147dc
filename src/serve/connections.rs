//! Accepting connections, and keeping their number below what a process may have open.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutStream;

use crate::Progress;
use crate::support::sync::lock;

/// Half of the 256 files that macOS allows by default. One more closes the one that is idle longest.
const MAX_CONNECTIONS: usize = 128;
/// A connection is closed if the head of its next request takes longer than this, or if its client takes no
/// byte of a response for as long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// How often the server asks whether to stop.
const STOP_CHECK: Duration = Duration::from_millis(100);
/// How long it waits when it cannot accept a connection.
const ACCEPT_RETRY: Duration = Duration::from_millis(10);

struct Connection {
    task: JoinHandle<()>,
    activity: Arc<Mutex<Activity>>,
}

/// What a connection does, and since when. The least is the one that has been idle longest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    Idle(Instant),
    Answering(Instant),
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(super) async fn serve(listener: &TcpListener, router: &Router, progress: &dyn Progress) {
    let mut open: Vec<Connection> = Vec::new();
    while !progress.cancelled() {
        let Ok(accepted) = timeout(STOP_CHECK, listener.accept()).await else { continue };
        open.retain(|connection| !connection.task.is_finished());
        if open.len() >= MAX_CONNECTIONS || accepted.is_err() {
            let idlest = (0..open.len()).min_by_key(|&number| *lock(&open[number].activity));
            if let Some(number) = idlest {
                open.swap_remove(number);
            }
        }
        match accepted {
            Ok((stream, _)) => open.push(start(stream, router.clone(), IDLE_TIMEOUT)),
            // The process is out of files, or the client has left already.
            Err(_) => sleep(ACCEPT_RETRY).await,
        }
    }
}

fn start(stream: TcpStream, router: Router, idle_timeout: Duration) -> Connection {
    // Without this, the end of each answer waits 40 ms for an ACK.
    let _ = stream.set_nodelay(true);
    let activity = Arc::new(Mutex::new(Activity::Idle(Instant::now())));
    let shared = activity.clone();
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |request| {
        let response = router.call(request);
        let activity = shared.clone();
        async move {
            *lock(&activity) = Activity::Answering(Instant::now());
            let response = response.await;
            *lock(&activity) = Activity::Idle(Instant::now());
            response
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(idle_timeout);
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(idle_timeout));
    let connection = http.serve_connection(TokioIo::new(Box::pin(stream)), service);
    Connection { task: tokio::spawn(async { drop(connection.await) }), activity }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    #[tokio::test]
    async fn a_client_that_never_reads_its_response_is_disconnected() {
        // More than the buffers of both sockets hold.
        const RESPONSE_BYTES: usize = 1 << 26;
        let router = Router::new().fallback(async || vec![0u8; RESPONSE_BYTES]);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        client.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        let (stream, _) = listener.accept().await.unwrap();
        let mut connection = start(stream, router, Duration::from_millis(300));
        timeout(IDLE_TIMEOUT, &mut connection.task).await.unwrap().unwrap();
        let received = client.read_to_end(&mut Vec::new()).unwrap();
        assert!((1..RESPONSE_BYTES).contains(&received), "{received}");
    }
}
