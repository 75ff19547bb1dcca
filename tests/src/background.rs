//! Async code for tests that block.

use std::net::TcpListener;
use std::sync::{LazyLock, mpsc};

use axum::Router;
use axum::serve::Listener;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

/// Runs `future` on a runtime of our own, so that it does not matter whether the caller is in one.
pub(crate) fn block_on<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime starts"));
    let (sender, receiver) = mpsc::channel();
    RUNTIME.spawn(async move { sender.send(future.await).ok() });
    receiver.recv().expect("the request does not panic")
}

/// An HTTP server on 127.0.0.1 with a thread of its own, so that its handlers may block. It stops when dropped.
pub struct Background {
    pub port: u16,
    _stop: oneshot::Sender<()>,
}

impl Background {
    pub fn serve(routes: Router) -> Self {
        Self::serve_on(None, |listener| listener, routes)
    }

    /// `None` takes a free port. `wrap` can add TLS.
    pub(crate) fn serve_on<L: Listener<Addr = std::net::SocketAddr>>(
        listener: Option<TcpListener>,
        wrap: fn(tokio::net::TcpListener) -> L,
        routes: Router,
    ) -> Self {
        let listener = listener
            .unwrap_or_else(|| TcpListener::bind("127.0.0.1:0").expect("loopback has a free port"));
        let port = listener.local_addr().expect("a listener has an address").port();
        listener.set_nonblocking(true).expect("a listener can be polled");
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime = Builder::new_current_thread().enable_all().build();
            runtime.expect("a runtime starts").block_on(async {
                let listener = listener.try_into().expect("a runtime is running");
                tokio::spawn(axum::serve(wrap(listener), routes).into_future());
                let _ = stopped.await;
            });
        });
        Self { port, _stop: stop }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}
