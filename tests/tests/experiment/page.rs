use std::net::SocketAddr;
use std::time::Duration;

use spotwright_lab::experiment::Record;
use spotwright_tests::{browser_tests, repository};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

const FIXTURE: &str = "sidecar/lab/fixtures/experiment-v1.json";

async fn serve() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let (_, record) = watch::channel(Record::read(&repository().join(FIXTURE)).unwrap());
    tokio::spawn(spotwright_lab::experiment::serve(listener, record));
    address
}

#[tokio::test(flavor = "multi_thread")]
async fn the_saved_and_the_live_page_work_in_chromium() {
    let (saved, live) = (repository().join(FIXTURE), format!("http://{}/", serve().await));
    browser_tests("experiment.test.js", &[("SAVED", saved.to_str().unwrap()), ("LIVE", &live)]);
}

#[tokio::test]
async fn the_live_page_closes_a_connection_that_stalls() {
    let mut stalled = TcpStream::connect(serve().await).await.unwrap();
    let end = tokio::time::timeout(Duration::from_mins(2), stalled.read_u8()).await;
    assert!(end.expect("it is closed in time").is_err());
}
