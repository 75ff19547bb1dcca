use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spotwright_k8s::quantity::{parse_bytes, parse_count, parse_cpu};

#[test]
fn cpu_is_exact_and_rounds_up() {
    let cases = [
        ("2", 2000),
        ("0.1", 100),
        (".5", 500),
        ("1.", 1000),
        ("250m", 250),
        ("1k", 1_000_000),
        ("+1e-1", 100),
        ("0.0001", 1),
        ("1500u", 2),
        ("-0", 0),
        ("1e-99999", 1),
        ("1.0000000000000000000000001", 1001),
    ];
    for (text, millicores) in cases {
        assert_eq!(parse_cpu(text).map(|cpu| cpu.0), Ok(millicores), "{text}");
    }
}

#[test]
fn memory_takes_binary_decimal_and_exponent_forms() {
    let cases = [
        ("1Ki", 1024),
        ("1.5Gi", 3 << 29),
        ("129M", 129_000_000),
        ("129e6", 129_000_000),
        ("1E", 10u64.pow(18)),
        ("1E3", 1000),
        ("7Ei", 7 << 60),
        ("512m", 1),
        ("1288490188800m", 1_288_490_189),
    ];
    for (text, bytes) in cases {
        assert_eq!(parse_bytes(text).map(|memory| memory.0), Ok(bytes), "{text}");
    }
}

#[test]
fn refuses_what_kubernetes_refuses() {
    for text in
        ["", ".", "Gi", "1GB", "1gi", "1K", "1 Gi", "1,5", "1.2.3", "1e", "NaN", "--1", "１"]
    {
        assert!(parse_bytes(text).unwrap_err().to_string().contains("is not a quantity"), "{text}");
    }
    for text in ["8Ei", "1e19", "1e2147483647", &"9".repeat(100)] {
        assert!(parse_bytes(text).unwrap_err().to_string().contains("is too large"), "{text}");
    }
    assert!(parse_cpu("-1m").unwrap_err().to_string().contains("is negative"));
    assert!(parse_count("0.5").unwrap_err().to_string().contains("is not a whole number"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_spelling_of_an_amount_agrees(millis in 0u64..1 << 40) {
        for text in [format!("{millis}m"), format!("{}.{:03}", millis / 1000, millis % 1000), format!("{millis}e-3")] {
            prop_assert_eq!(parse_cpu(&text).map(|cpu| cpu.0), Ok(millis));
        }
    }
}
