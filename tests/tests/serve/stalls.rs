//! Clients that connect and then do nothing more.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use spotwright_tests::Server;

use crate::inputs::{serve_offers, set_prices, small};

/// One that says nothing on each port, and one that stops in the middle of its headers, its body or its preface.
fn stall(server: &Server) -> Vec<TcpStream> {
    let (http, grpc) = (server.http_port, server.grpc_port);
    let body = "POST /api/what-if HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{";
    let beginnings = [
        (http, ""),
        (http, "GET /healthz HTTP/1.1\r\nHost: 127"),
        (http, body),
        (grpc, ""),
        (grpc, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
    ];
    let open = |(port, text): (u16, &str)| {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    };
    beginnings.map(open).into()
}

#[tokio::test(flavor = "multi_thread")]
async fn stalled_connections_are_closed_and_a_quiet_watch_is_not() {
    let (files, server) = serve_offers();
    let mut watch = server.client().await.watch_plan(small()).await.unwrap().into_inner();
    let first = watch.message().await.unwrap().unwrap();

    for (number, mut stream) in stall(&server).into_iter().enumerate() {
        stream.set_read_timeout(Some(Duration::from_mins(2))).unwrap();
        let end = stream.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(end, Ok(_) | Err(ErrorKind::ConnectionReset)), "{number}: {end:?}");
    }
    set_prices(&files, 0.2, 0.3, 50);
    assert_ne!(watch.message().await.unwrap().unwrap(), first);
}

#[test]
fn stalled_connections_do_not_hold_up_a_shutdown() {
    let mut server = Server::start(&[]);
    let _stalled = stall(&server);
    // Connections are accepted in order, so these are open by the time this is answered.
    assert_eq!(server.get("/healthz").0, 200);
    assert!(server.process.terminate().success());
    let log = server.process.log();
    assert!(!log.contains("gave up waiting"), "{log}");
}
