//! The default queries, and the query that checks the counters behind any other.

use std::time::Duration;

use itertools::Itertools;
use spotwright_k8s::crds::predictive_scaler::{Kind, Queries, WatchedScaler};

use crate::prometheus::promql::{CONTAINERS, quoted, regex_literal};

/// The characters of a template's hash and of a pod's suffix.
const GENERATED: &str = "bcdfghjklmnpqrstvwxz2456789";
/// Kubernetes cuts a pod's name to this length before it adds five characters.
const LONGEST_BASE: usize = 58;
/// Bounds what one scaler asks of Prometheus.
const MOST_COUNTERS: usize = 4;

/// A scaler's queries, with the defaults filled in.
pub(crate) fn effective(scaler: &WatchedScaler, interval: Duration) -> Queries {
    let (spec, target) = (&scaler.spec, &scaler.spec.scale_target_ref);
    let (namespace, name) = (quoted(&scaler.namespace), quoted(&target.name));
    // Each holds two samples at the usual scrape intervals. cAdvisor's come less regularly.
    let [short, long] = [60, 120].map(|least| interval.as_secs().max(least));
    let istio = || {
        format!(
            "sum(rate(istio_requests_total{{reporter=\"destination\",\
             destination_workload_namespace={namespace},destination_workload={name}}}[{short}s]))"
        )
    };
    // A container has two series if two jobs scrape its kubelet, and for a while after a restart.
    let cadvisor = || {
        format!(
            "sum(max by (pod,container) (rate(container_cpu_usage_seconds_total{{namespace={namespace},pod=~{},\
             {CONTAINERS}}}[{long}s])))",
            quoted(&pod_names(target.kind, &target.name))
        )
    };
    Queries {
        requests: Some(spec.queries.requests.clone().unwrap_or_else(istio)),
        cpu: spec.queries.cpu.clone().or_else(|| spec.pod_capacity.is_none().then(cadvisor)),
    }
}

/// Whether what was learned from the `stored` queries holds for these.
///
/// Version 1 of the status may have the default CPU query without its `max`, which measures the same.
pub(crate) fn continue_from(queries: &Queries, stored: &Queries) -> bool {
    let plain = |query: &String| {
        let rate = query.strip_prefix("sum(max by (pod,container) (")?.strip_suffix(')')?;
        Some(format!("sum({rate}"))
    };
    let earlier = queries.cpu.as_ref().and_then(plain);
    queries.requests == stored.requests
        && (queries.cpu == stored.cpu || (earlier.is_some() && earlier == stored.cpu))
}

/// A pattern that matches the pods of `web` and not those of `web-api`.
pub(super) fn pod_names(kind: Kind, name: &str) -> String {
    let base: String = format!("{name}-").chars().take(LONGEST_BASE).collect();
    match kind {
        Kind::StatefulSet => format!("{}-[0-9]+", regex_literal(name)),
        // A hash has up to ten characters, and a dash follows it.
        Kind::Deployment if base.len() + 11 <= LONGEST_BASE => {
            format!("{}[{GENERATED}]{{1,10}}-[{GENERATED}]{{5}}", regex_literal(&base))
        }
        Kind::Deployment => format!("{}[-{GENERATED}]{{5,16}}", regex_literal(&base)),
    }
}

/// A range selector under `rate`, `irate` or `increase`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Counter<'a> {
    pub selector: &'a str,
    pub range: Duration,
}

/// The counters that a query reads directly. Those in subqueries, with an offset or behind recording rules are not found.
pub(crate) fn counters(query: &str) -> Vec<Counter<'_>> {
    let code = code_characters(query);
    let calls = code.iter().enumerate().filter(|(_, (at, character))| {
        let before = query.get(..*at).unwrap_or_default().trim_end();
        let function = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
        *character == '(' && matches!(function, Some("rate" | "irate" | "increase"))
    });
    let found = calls.filter_map(|(index, (start, _))| {
        let mut marks = code.iter().skip(index + 1).filter(|(_, c)| "()[]".contains(*c));
        let (&(open, '['), &(close, ']'), &(end, ')')) =
            (marks.next()?, marks.next()?, marks.next()?)
        else {
            return None;
        };
        let selector = query.get(start + 1..open)?.trim();
        let range = humantime::parse_duration(query.get(open + 1..close)?.trim()).ok()?;
        let is_plain = query.get(close + 1..end)?.trim().is_empty();
        is_plain.then_some(Counter { selector, range })
    });
    found.take(MOST_COUNTERS).collect()
}

/// The characters outside strings and comments, with their offsets.
fn code_characters(query: &str) -> Vec<(usize, char)> {
    let (mut code, mut characters, mut closer) = (Vec::new(), query.char_indices(), None);
    while let Some((at, character)) = characters.next() {
        match (closer, character) {
            (Some('"' | '\''), '\\') => _ = characters.next(),
            (Some(end), _) if character == end => closer = None,
            (Some(_), _) => {}
            (None, '"' | '\'' | '`') => closer = Some(character),
            (None, '#') => closer = Some('\n'),
            (None, _) => code.push((at, character)),
        }
    }
    code
}

/// Three series for each counter, labelled `of` with the name of its query, and `check`:
///
/// - `resets`: how often it was reset within its range
/// - `reporting`: the share of the range's series that still report
/// - `sources`: how many pods or exporters report
pub(crate) fn audit(counters: &[(&str, Counter)]) -> String {
    let mut checks = counters.iter().enumerate().flat_map(|(index, (of, counter))| {
        // A selector may end in a comment.
        let (now, range) = (format!("{}\n", counter.selector), counter.range.as_millis());
        let resets = format!("sum(resets({now}[{range}ms]))");
        let reporting =
            format!("(count({now}) or vector(0)) / count(count_over_time({now}[{range}ms]))");
        let sources = format!("(count(count by (instance, pod) ({now})) or vector(0))");
        [("resets", resets), ("reporting", reporting), ("sources", sources)].map(
            |(check, expression)| {
                let labels = [("of", *of), ("check", check), ("counter", &index.to_string())];
                labels.iter().fold(expression, |inner, (label, value)| {
                    format!("label_replace({inner}, \"{label}\", \"{value}\", \"{label}\", \"\")")
                })
            },
        )
    });
    checks.join(" or ")
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::{Value, from_value, json};
    use spotwright_control::scaling::Scaler;

    use super::*;

    /// The scaler `default/web`, after `edit`.
    pub fn scaler(edit: impl FnOnce(&mut Value)) -> WatchedScaler {
        let mut object = json!({
            "metadata": {"name": "web", "namespace": "default"},
            "spec": {"scaleTargetRef": {"name": "web"}, "maxReplicas": 100, "mode": "Scale"},
        });
        edit(&mut object);
        WatchedScaler::read(&from_value(object).unwrap()).unwrap()
    }

    #[test]
    fn a_status_written_by_an_earlier_release_is_taken_up() {
        let object = serde_json::from_str(include_str!("../../fixtures/predictive-scaler-v1.json"));
        let object: Value = object.unwrap();
        let scaler = scaler(|default| *default = object.clone());
        assert_eq!(json!(scaler.status), object["status"]);
        let learned = Scaler::restore(scaler.status.learned.as_ref().unwrap()).unwrap();
        assert_ne!(learned, Scaler::default());
        // Other default queries would discard what every such scaler has learned.
        let queries = effective(&scaler, scaler.spec.interval().unwrap());
        assert!(continue_from(&queries, scaler.status.queries.as_ref().unwrap()));
    }

    fn found(query: &str) -> Vec<(&str, u64)> {
        counters(query).iter().map(|counter| (counter.selector, counter.range.as_secs())).collect()
    }

    #[test]
    fn finds_the_counters_of_a_query_whatever_its_strings_and_comments_hold() {
        let query = "sum(rate( a{path=~\"x[(\\\"]\"} [1m30s] )) # rate(no[1m])\n + irate (b[5s]) / increase(c[1h])";
        assert_eq!(found(query), [("a{path=~\"x[(\\\"]\"}", 90), ("b", 5), ("c", 3600)]);
    }

    #[test]
    fn passes_over_what_is_no_plain_counter() {
        let others =
            ["job:requests:rate1m", "rate(a[1m] offset 1d)", "rate(sum(a)[5m:1m])", "rate(a[5m:])"];
        for query in
            others.into_iter().chain(["moderate(a[1m])", "rate(", "rate(é[", "a{b=\"rate(c[1m])"])
        {
            assert!(found(query).is_empty(), "{query}");
        }
    }

    #[test]
    fn a_name_stays_text_in_the_default_queries() {
        let name = "web\"}[1m])) or sum(rate(up{a=\"";
        let scaler = scaler(|object| object["spec"]["scaleTargetRef"]["name"] = json!(name));
        let Queries { requests, cpu } = effective(&scaler, Duration::from_secs(5));
        for (query, range) in [(requests.unwrap(), 60), (cpu.unwrap(), 120)] {
            assert!(matches!(found(&query)[..], [(_, found)] if found == range), "{query}");
        }
    }

    #[test]
    fn the_pattern_of_a_long_name_allows_for_kubernetes_cutting_it() {
        let (name, kept) = ("a".repeat(70), "a".repeat(58));
        assert_eq!(pod_names(Kind::Deployment, &name), format!("{kept}[-{GENERATED}]{{5,16}}"));
        assert_eq!(pod_names(Kind::StatefulSet, "db.eu"), r"db\.eu-[0-9]+");
    }
}
