//! A real Prometheus on loopback, scraping an exporter whose text a test sets.

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use serde_json::json;

use super::{Process, free_port, scrape, wait_until};
use crate::{Background, Run, Scratch, tool};

type Page = Box<dyn FnMut() -> String + Send>;

struct Exporter {
    page: Mutex<Page>,
    scrapes: AtomicU64,
}

/// It needs no cluster. Series get the labels `job="test"` and `instance`, unless they have their own.
pub struct Prometheus {
    process: Process,
    port: u16,
    exporter: Arc<Exporter>,
    _server: Background,
    _directory: Scratch,
}

impl Prometheus {
    /// Starts one that scrapes twice a second. Its first scrape comes about five seconds later.
    pub fn start() -> Self {
        Self::scraping_every(Duration::from_millis(500))
    }

    /// Starts one with another scrape interval.
    pub fn scraping_every(interval: Duration) -> Self {
        Self::start_in(Scratch::with(&[]), interval)
    }

    /// Starts one that holds these samples, which are in the OpenMetrics format with their times.
    pub fn with_history(samples: &str) -> Self {
        let directory = Scratch::with(&[("history", &format!("{samples}# EOF\n"))]);
        let mut import = Command::new(tool("promtool"));
        import
            .current_dir(directory.folder())
            .words("tsdb create-blocks-from openmetrics history data")
            .succeeds();
        Self::start_in(directory, Duration::from_secs(10))
    }

    fn start_in(directory: Scratch, interval: Duration) -> Self {
        let exporter = Arc::new(Exporter {
            page: Mutex::new(Box::new(String::new)),
            scrapes: AtomicU64::new(0),
        });
        let served = Arc::clone(&exporter);
        let answer = move || {
            std::future::ready(([(CONTENT_TYPE, "text/plain; version=0.0.4")], served.scrape()))
        };
        let server = Background::serve(Router::new().fallback(answer));

        let interval = format!("{}ms", interval.as_millis());
        let configuration = json!({
            "global": {"scrape_interval": interval, "scrape_timeout": interval},
            "scrape_configs": [{
                "job_name": "test",
                "honor_labels": true,
                "static_configs": [{"targets": [format!("127.0.0.1:{}", server.port)]}],
            }],
        });
        directory.write("prometheus.yml", configuration.to_string());
        let (mut command, port) = (Command::new(tool("prometheus")), free_port());
        command.env_clear().current_dir(directory.folder());
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        let mut process = Process::spawn(&mut command, &directory.folder().join("prometheus.log"));
        process.wait_until_ready(|_| matches!(scrape::get(port, "/-/ready"), Some((200, _))));
        Self { process, port, exporter, _server: server, _directory: directory }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// `--prometheus-url` with its address.
    pub fn flag(&self) -> String {
        format!("--prometheus-url={}", self.url())
    }

    /// Calls `page` for each scrape. Its text is in the exposition format.
    pub fn export_with(&self, page: impl FnMut() -> String + Send + 'static) {
        *self.exporter.page.lock().expect("no page has panicked") = Box::new(page);
    }

    /// Waits until what is exported now has been stored.
    pub fn wait_for_scrape(&self) {
        // A scrape is stored before the next one starts.
        let enough = self.exporter.scrapes.load(Ordering::SeqCst) + 2;
        wait_until("two scrapes", || self.exporter.scrapes.load(Ordering::SeqCst) >= enough);
    }

    /// Kills the server.
    pub fn stop(&mut self) {
        self.process.kill();
    }
}

impl Exporter {
    fn scrape(&self) -> String {
        let mut page = self.page.lock().expect("no page has panicked");
        let text = page();
        self.scrapes.fetch_add(1, Ordering::SeqCst);
        text + "\n"
    }
}
