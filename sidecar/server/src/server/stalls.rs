//! Closes connections whose clients have stalled, so that they neither pile up nor hold up a shutdown.
//!
//! A connection is left alone while the server works on one of its calls, a watch included.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::serve::{IncomingStream, Listener};
use futures::{Stream, StreamExt, stream};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, timeout};
use tokio_util::sync::CancellationToken;
use tonic::transport::server::TlsConnectInfo;

/// How long a client may take to begin a request, to send more of one, or to read more of a reply.
const STALL: Duration = Duration::from_secs(30);
/// gRPC clients keep a channel open between calls, and open it again by themselves.
const IDLE_CHANNEL: Duration = Duration::from_mins(5);
/// How often a connection is checked, and so how long a last reply has to go out at shutdown.
const TICK: Duration = Duration::from_secs(1);

/// What a connection shares with its calls.
#[derive(Debug, Clone)]
pub struct Connection {
    /// Whether it came to a loopback address of ours.
    pub on_loopback: bool,
    activity: Arc<Mutex<Activity>>,
    shutdown: CancellationToken,
}

#[derive(Debug)]
struct Activity {
    calls: usize,
    /// When it was opened, or its last call ended.
    since: Instant,
    /// How long it may then go without a call.
    idle_timeout: Duration,
}

/// A call in flight, which keeps its connection open until it is dropped.
struct Call(Connection);

impl Drop for Call {
    fn drop(&mut self) {
        let mut activity = self.0.activity.lock();
        (activity.calls, activity.since) = (activity.calls - 1, Instant::now());
    }
}

/// Makes `routes` count the calls in flight on each connection.
pub fn count_calls(routes: axum::Router) -> axum::Router {
    routes.layer(from_fn(track))
}

async fn track(request: Request, next: Next) -> Response {
    let extensions = request.extensions();
    let of_axum = extensions.get::<ConnectInfo<Connection>>().map(|info| &info.0);
    let over_tls = extensions.get::<TlsConnectInfo<Connection>>().map(TlsConnectInfo::get_ref);
    let Some(connection) = of_axum.or(over_tls).or(extensions.get()).cloned() else {
        return next.run(request).await;
    };
    connection.activity.lock().calls += 1;
    let call = Call(connection.clone());
    let is_channel = request.version() == axum::http::Version::HTTP_2;
    let response = next
        .run(request.map(|body| with_stall_timeout(body, connection.clone(), is_channel)))
        .await;
    // The call lasts for as long as its reply streams.
    let holding_call = move |error| {
        let _call = &call;
        error
    };
    response.map(|body| Body::new(body.map_err(holding_call)))
}

/// A request's body that fails once it stalls, or is awaited during a shutdown.
fn with_stall_timeout(body: Body, connection: Connection, is_channel: bool) -> Body {
    let next = move |mut chunks: axum::body::BodyDataStream| {
        let connection = connection.clone();
        async move {
            let stopped = async {
                connection.shutdown.cancelled().await;
                tokio::time::sleep(TICK).await;
            };
            let chunk = tokio::select! {
                chunk = timeout(STALL, chunks.next()) => chunk.ok(),
                () = stopped => None,
            };
            connection.activity.lock().idle_timeout = match chunk {
                None => Duration::ZERO,
                Some(_) if is_channel => IDLE_CHANNEL,
                Some(_) => STALL,
            };
            let chunk = chunk.ok_or_else(|| axum::Error::new(stalled()))?;
            Ok::<_, axum::Error>(chunk.transpose()?.map(|chunk| (chunk, chunks)))
        }
    };
    Body::from_stream(stream::try_unfold(body.into_data_stream(), next))
}

fn stalled() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "the client stalled")
}

/// A listener whose connections time out when their client stalls.
pub struct TimeoutListener {
    listener: TcpListener,
    shutdown: CancellationToken,
}

impl TimeoutListener {
    pub fn new(listener: TcpListener, shutdown: &CancellationToken) -> Self {
        Self { listener, shutdown: shutdown.clone() }
    }

    /// Its connections, as tonic takes them.
    pub fn incoming(self) -> impl Stream<Item = io::Result<Socket>> {
        stream::unfold(self, |mut own| async { Some((Ok(own.accept().await.0), own)) })
    }
}

impl Listener for TimeoutListener {
    type Io = Socket;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Socket, SocketAddr) {
        let (stream, peer) = Listener::accept(&mut self.listener).await;
        // Without it a reply is only slower.
        let _ = stream.set_nodelay(true);
        let activity = Activity { calls: 0, since: Instant::now(), idle_timeout: STALL };
        let connection = Connection {
            on_loopback: stream.local_addr().is_ok_and(|own| own.ip().to_canonical().is_loopback()),
            activity: Arc::new(Mutex::new(activity)),
            shutdown: self.shutdown.clone(),
        };
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        (Socket { stream, connection, ticks, blocked_since: None }, peer)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

/// A TCP stream that fails once its client has stalled.
pub struct Socket {
    stream: TcpStream,
    connection: Connection,
    ticks: Interval,
    /// Since when the client has taken none of what there is to write.
    blocked_since: Option<Instant>,
}

impl Socket {
    /// Fails if the client has stalled. Otherwise the task is woken at the next tick, to check again.
    fn check(&mut self, context: &mut Context) -> io::Result<()> {
        while self.ticks.poll_tick(context).is_ready() {}
        let (activity, stopping) =
            (self.connection.activity.lock(), self.connection.shutdown.is_cancelled());
        let over = |since: Instant, limit: Duration| {
            since.elapsed() >= if stopping { TICK } else { limit.max(TICK) }
        };
        let is_stalled = match self.blocked_since {
            Some(since) => over(since, STALL),
            None => activity.calls == 0 && over(activity.since, activity.idle_timeout),
        };
        if is_stalled { Err(stalled()) } else { Ok(()) }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        if read.is_pending() {
            self.check(context)?;
        }
        read
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        if written.is_pending() {
            self.blocked_since.get_or_insert_with(Instant::now);
            self.check(context)?;
        } else if self.blocked_since.take().is_some() {
            // A long reply to a slow reader is no stall.
            self.connection.activity.lock().since = Instant::now();
        }
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl Connected<IncomingStream<'_, TimeoutListener>> for Connection {
    fn connect_info(stream: IncomingStream<'_, TimeoutListener>) -> Self {
        stream.io().connection.clone()
    }
}

impl tonic::transport::server::Connected for Socket {
    type ConnectInfo = Connection;

    fn connect_info(&self) -> Connection {
        self.connection.clone()
    }
}
