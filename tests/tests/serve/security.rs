use spotwright_tests::{Run, Scratch, Server, flag, spotwright};

use crate::inputs::files;

const TOKEN: &str = "a-token-for-this-test";

/// Paths of a new self-signed certificate for 127.0.0.1 and of its key.
fn identity(files: &Scratch, name: &str) -> (String, String) {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = files.write(&format!("{name}.key"), pair.signing_key.serialize_pem());
    (files.write(&format!("{name}.crt"), pair.cert.pem()), key)
}

#[test]
fn only_the_right_token_over_trusted_tls_gets_a_plan() {
    let files = files();
    let ((certificate, key), (stranger, _)) =
        (identity(&files, "server"), identity(&files, "other"));
    let token_file = files.write("token", format!("{TOKEN}\r\n"));
    let (certificate_flag, key_flag) = (flag("tls-cert", &certificate), flag("tls-key", key));
    let server = Server::start(&[&certificate_flag, &key_flag, "--token-file", &token_file]);
    let ask = |scheme: &str, flags: &[&str], token: Option<&str>| {
        let mut plan = spotwright();
        plan.args(["plan", &files.path("web.json"), "--server"]);
        plan.arg(format!("{scheme}://{}", server.address())).args(flags);
        plan.envs(token.map(|token| ("SPOTWRIGHT_TOKEN", token)));
        plan
    };

    ask("https", &["--tls-ca", &certificate], Some(TOKEN)).succeeds();
    ask("https", &["--tls-ca", &certificate, "--token-file", &token_file], None).succeeds();
    for token in [None, Some("wrong"), Some(&TOKEN[..5])] {
        ask("https", &["--tls-ca", &certificate], token).fails(1, "token is missing or wrong");
    }
    ask("https", &["--tls-ca", &stranger], Some(TOKEN)).fails(1, "certificate");
    ask("http", &[], Some(TOKEN)).exits(1);

    assert_eq!(server.metric("spotwright_grpc_unauthenticated_total", ""), 3.0);
    assert!(!server.has_logged(TOKEN));
}

#[test]
fn serve_refuses_an_empty_token_and_a_key_that_does_not_match() {
    let files = files();
    let ((certificate, _), (_, other_key)) =
        (identity(&files, "server"), identity(&files, "other"));
    let empty = files.write("token", "\n");
    for (flags, cause) in [
        (vec!["--token-file", &empty], "a token is"),
        (vec!["--tls-cert", &certificate, "--tls-key", &other_key], "other.key"),
        (vec!["--tls-cert", &certificate], "--tls-key"),
        (vec!["--region", "mars-1"], "mars-1"),
    ] {
        spotwright()
            .words("serve --listen=127.0.0.1:0 --http=127.0.0.1:0")
            .args(flags)
            .refuses(cause);
    }
}
