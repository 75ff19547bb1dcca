//! The forecaster and the scaler on more series than the tests use, and what perfect foresight would
//! reach on NASA-HTTP. Prints Markdown tables. `SPOTWRIGHT_BINARY` names a release build.

use std::collections::BTreeMap;

use serde_json::Value;
use spotwright_tests::figures::header;
use spotwright_tests::{Json, Run, read_text, shared_data, spotwright, temporary_file};

/// How many Borg jobs and Bitbrains machines are taken.
const GROUP: usize = 16;

struct Series {
    step_seconds: usize,
    values: Vec<f64>,
}

fn main() {
    let traces = [
        ("NASA", "nasa_http_1995_07.csv"),
        ("World Cup", "worldcup98_0524_0626.csv"),
        ("Twitter", "twitter_stream_2021_a.csv"),
    ]
    .map(|(name, file)| (name, read(file, None, "requests").remove(0)));

    header("Series | Error, 1 step | Error, 5 steps | SLO misses");
    for (name, values) in &traces {
        let summed: Vec<f64> = values.chunks_exact(5).map(|five| five.iter().sum()).collect();
        for (change, step_seconds, values) in [
            ("second half", 60, values[values.len() / 2..].to_vec()),
            ("reversed", 60, values.iter().rev().copied().collect()),
            ("5-minute sums", 300, summed.clone()),
            ("5 times as fast", 60, summed),
        ] {
            let [one, five, misses] = Series { step_seconds, values }.ratios();
            println!("| {name}, {change} | {one:.2} | {five:.2} | {misses:.2} |");
        }
    }
    let jobs = read("borg2011_job_usage_10d.csv.gz", Some("job"), "cpu_pct");
    // The defaults were chosen without any of the jobs and machines that are taken here.
    summarise("Borg jobs", jobs.into_iter().skip(3).step_by(4));
    let mut machines = read("bitbrains_200vm_7d.csv.gz", Some("vm"), "cpu_mhz");
    machines.sort_by(|a, b| b.iter().sum::<f64>().total_cmp(&a.iter().sum()));
    summarise("Bitbrains VMs", machines.into_iter().skip(40));

    let [(_, values), ..] = traces;
    foresight(&Series { step_seconds: 60, values });
}

/// The `column` of each series, in the order in which their `key` first appears.
fn read(name: &str, key: Option<&str>, column: &str) -> Vec<Vec<f64>> {
    let text = read_text(shared_data(&format!("traces/{name}")));
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let header = reader.headers().expect("it has a header").clone();
    let at = |name| header.iter().position(|cell| cell == name).expect("it has the column");
    let (key, column) = (key.map(at), at(column));
    let (mut places, mut series) = (BTreeMap::new(), Vec::<Vec<f64>>::new());
    for row in reader.records().flatten() {
        let place = *places.entry(key.map(|key| row[key].to_owned())).or_insert(series.len());
        series.resize(series.len().max(place + 1), Vec::new());
        series[place].push(row[column].parse().expect("it is a number"));
    }
    series
}

impl Series {
    fn ask(&self, words: &str) -> Value {
        let row = |(at, value)| format!("{},{value}\n", at * self.step_seconds);
        let rows: String = self.values.iter().enumerate().map(row).collect();
        let file = temporary_file(format!("timestamp,requests\n{rows}"));
        spotwright().words(words).arg(file.path()).arg("-ojson").json()
    }

    /// Errors over the best reference's, and SLO misses over the tuned HPA's.
    fn ratios(&self) -> [f64; 3] {
        let [one, five] = [1, 5].map(|horizon| {
            let reply = self.ask(&format!("forecast --horizon {horizon}"));
            let others = reply["errors"].as_array().into_iter().flatten().skip(1);
            let best =
                others.map(|other| other["meanAbsoluteError"].number()).fold(f64::MAX, f64::min);
            reply["meanAbsoluteError"].number() / best
        });
        let reply = self.ask("replay scaling");
        let misses = |outcome: &Value| 1.0 - outcome["sloAttainment"].number();
        [one, five, misses(&reply["strategies"][2]) / misses(&reply["tunedHpa"])]
    }
}

fn summarise(name: &str, group: impl Iterator<Item = Vec<f64>>) {
    let all: Vec<_> =
        group.take(GROUP).map(|values| Series { step_seconds: 300, values }.ratios()).collect();
    let cells = [0, 1, 2].map(|figure| {
        let mut ratios: Vec<f64> = all.iter().map(|ratios| ratios[figure]).collect();
        ratios.sort_by(f64::total_cmp);
        let wins = ratios.partition_point(|ratio| *ratio < 1.0);
        format!("{:.2}, {:.2}, {wins}", ratios[GROUP / 2], ratios[GROUP - 1])
    });
    println!("| {GROUP} {name}: median, worst, wins | {} |", cells.join(" | "));
}

/// A scaler that knows each minute beforehand, whose pods start at once and whose queues are always
/// settled. For each price of a pod it takes the replicas with the least summed latency.
fn foresight(series: &Series) {
    let reply = series.ask("replay scaling");
    let hpa = |figure: &str| reply["strategies"][0][figure].number();
    let model = |figure: &str| reply["model"][figure].number();
    let (capacity, service_ms) = (model("podCapacity"), model("serviceTimeMs"));
    let loads: Vec<f64> = series.values.iter().map(|value| value / capacity).collect();
    let total: f64 = loads.iter().sum();
    let latency =
        |load: f64, replicas: u32| service_ms / (1.0 - load / f64::from(replicas)).max(0.001);
    let choose = |price: f64| -> Vec<(f64, u32)> {
        let cost =
            |load: f64, replicas: u32| load * latency(load, replicas) + price * f64::from(replicas);
        let best = |load| (1..=16).min_by(|a, b| cost(load, *a).total_cmp(&cost(load, *b)));
        loads.iter().map(|load| (*load, best(*load).unwrap_or(1))).collect()
    };
    let minutes = |chosen: &[(f64, u32)]| chosen.iter().map(|(_, n)| f64::from(*n)).sum::<f64>();
    let chosen = choose(least(|price| minutes(&choose(price)) <= 1.095 * hpa("replicaMinutes")));
    let mean_of = |of: &dyn Fn(f64) -> f64| {
        let each = |(load, replicas): &(f64, u32)| {
            load * of(latency(*load, *replicas).min(model("timeoutMs")))
        };
        chosen.iter().map(each).sum::<f64>() / total
    };
    let (mean, p95) =
        (mean_of(&|ms| ms), least(|limit| mean_of(&|ms| (-limit / ms).exp()) <= 0.05));
    println!("\n| NASA | Mean | p95 | Replica-minutes |\n|---|---|---|---|");
    let cells =
        [(mean, "meanLatencyMs"), (p95, "p95LatencyMs"), (minutes(&chosen), "replicaMinutes")]
            .map(|(own, figure)| format!("{own:.0} ({:+.1}%)", (own / hpa(figure) - 1.0) * 100.0));
    println!("| Perfect foresight | {} |", cells.join(" | "));
}

/// The least number up to 10,000 that `holds` for.
fn least(holds: impl Fn(f64) -> bool) -> f64 {
    let (mut low, mut high) = (0.0, 10_000.0);
    for _ in 0..24 {
        let middle = f64::midpoint(low, high);
        if holds(middle) { high = middle } else { low = middle }
    }
    high
}
