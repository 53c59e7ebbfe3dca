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

use crate::telemetry::Event;

/// A client that sends no whole request, or reads nothing, for this long is cut off.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 16 << 10;
/// Left to itself, the kernel would hold megabytes for each client that does not read.
const SEND_BUFFER_BYTES: usize = 128 << 10;
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

pub async fn serve(listener: TcpListener, router: axum::Router, max_clients: usize) {
    let (mut clients, mut http) = (JoinSet::new(), hyper::server::conn::http1::Builder::new());
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_REQUEST_BYTES);
    loop {
        let accepted = tokio::select! {
            biased;
            Some(_) = clients.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((stream, _)) if clients.len() < max_clients => {
                let _ = (
                    stream.set_nodelay(true),
                    rustix::net::sockopt::set_socket_send_buffer_size(&stream, SEND_BUFFER_BYTES),
                );
                let stream = TokioIo::new(Impatient { stream, stalled: None });
                clients.spawn(http.serve_connection(stream, TowerToHyperService::new(router.clone())));
            }
            Ok((stream, _)) => {
                let _ = stream.into_std().and_then(|mut stream| stream.write(BUSY));
                Event::Output.entry().field("OUTPUT", super::NAME).warn(format_args!(
                    "an HTTP client was turned away, because {max_clients} are connected; `outputs.http.max_clients` \
                     sets the limit"
                ));
            }
            // Such as no descriptor left. It passes, and must not become a busy loop.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

/// A stream whose writes fail once they have made no progress for [`PATIENCE`].
struct Impatient {
    stream: TcpStream,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Impatient {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, into)
    }
}

impl AsyncWrite for Impatient {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        if written.is_ready() {
            self.stalled = None;
            return written;
        }
        let deadline = self.stalled.get_or_insert_with(|| Box::pin(tokio::time::sleep(PATIENCE)));
        deadline.as_mut().poll(cx).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
