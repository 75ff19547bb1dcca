use spotwright_lab::experiment::Record;
use spotwright_tests::{browser_tests, repository};
use tokio::net::TcpListener;
use tokio::sync::watch;

#[tokio::test(flavor = "multi_thread")]
async fn the_saved_and_the_live_page_work_in_chromium() {
    let fixture = repository().join("sidecar/lab/fixtures/experiment-v1.json");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let live = format!("http://{}/", listener.local_addr().unwrap());
    let record = watch::Sender::new(Record::read(&fixture).unwrap());
    tokio::spawn(spotwright_lab::experiment::serve(listener, record.subscribe()));
    browser_tests("experiment.test.js", &[("SAVED", fixture.to_str().unwrap()), ("LIVE", &live)]);
}
