//! Accepts connections, and bounds what each can cost: their number, a request's size, and time without progress.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::Sleep;

use super::settings::NAME;
use crate::telemetry::Event;

/// A client that sends no whole request, or reads nothing, for this long is cut off.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 16 << 10;
/// Left to itself, the kernel would hold megabytes for each client that does not read.
const SEND_BUFFER_BYTES: usize = 128 << 10;
const RETRY_ACCEPT_AFTER: Duration = Duration::from_millis(100);
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// Serves until it is dropped, which also ends every connection.
pub async fn serve(listener: TcpListener, router: axum::Router, max_clients: usize) {
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_REQUEST_BYTES);
    let mut clients = JoinSet::new();
    loop {
        // Clients that have left are removed first, so that they do not count towards the limit.
        let accepted = tokio::select! {
            biased;
            Some(_) = clients.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((stream, _)) if clients.len() < max_clients => {
                let stream = TokioIo::new(WriteTimeoutStream::new(stream));
                clients.spawn(http.serve_connection(stream, TowerToHyperService::new(router.clone())));
            }
            Ok((stream, _)) => turn_away(stream, max_clients),
            // Such as no descriptor left. It passes, and must not become a busy loop.
            Err(_) => tokio::time::sleep(RETRY_ACCEPT_AFTER).await,
        }
    }
}

fn turn_away(stream: TcpStream, max_clients: usize) {
    if let Ok(mut stream) = stream.into_std() {
        // One write that does not block: a client that cannot take it goes without an answer.
        let _ = stream.write(BUSY);
    }
    Event::Output.entry().field("OUTPUT", NAME).warn(format_args!(
        "an HTTP client was turned away, because {max_clients} are connected; `outputs.http.max_clients` sets the limit"
    ));
}

/// A stream whose writes fail once they have made no progress for [`PATIENCE`].
struct WriteTimeoutStream {
    stream: TcpStream,
    /// Runs while a write is waiting.
    deadline: Option<Pin<Box<Sleep>>>,
}

impl WriteTimeoutStream {
    fn new(stream: TcpStream) -> Self {
        // The connection works without either option.
        let _ = stream.set_nodelay(true);
        let _ = rustix::net::sockopt::set_socket_send_buffer_size(&stream, SEND_BUFFER_BYTES);
        Self { stream, deadline: None }
    }
}

impl AsyncRead for WriteTimeoutStream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, into)
    }
}

impl AsyncWrite for WriteTimeoutStream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        if written.is_ready() {
            self.deadline = None;
            return written;
        }
        let deadline = self.deadline.get_or_insert_with(|| Box::pin(tokio::time::sleep(PATIENCE)));
        deadline.as_mut().poll(cx).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
