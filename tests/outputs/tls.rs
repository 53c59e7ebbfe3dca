//! TLS with a private authority, client certificates and passwords.

use std::process::Command;

use crate::support::*;

const PASSWORD: &str = "correct horse battery";

#[test]
fn the_right_certificates_and_password_connect_and_each_wrong_one_is_refused() {
    require!("mosquitto", "mosquitto_sub", "mosquitto_passwd", "openssl");
    let rig = Rig::light();
    let port = free_port();
    for (name, issuer) in
        [("ca", None), ("other", None), ("broker", Some("ca")), ("rig", Some("ca")), ("stranger", Some("other"))]
    {
        rig.certify(name, issuer);
    }
    run(Command::new("mosquitto_passwd").args(["-c", "-b"]).arg(rig.path("users")).args(["gate", PASSWORD]));
    let broker = Broker::new(&format!(
        "listener {port} 127.0.0.1\ncafile {0}ca.pem\ncertfile {0}broker.pem\nkeyfile {0}broker.key\n\
         require_certificate true\npassword_file {0}users",
        rig.path("").display()
    ));
    let subscriber = broker.subscribe();
    let right = format!(
        "mqtt: {{url: 'mqtts://localhost:{port}', ca_file: ca.pem, cert_file: rig.pem, key_file: rig.key, \
         username: gate, password_file: 'credential:mqtt'}}"
    );
    rig.write("credentials/mqtt", "wrong\n");
    rig.configure(&right);
    let daemon = rig.launch(rig.command("run").env("CREDENTIALS_DIRECTORY", rig.path("credentials")));
    let is_refused = |why: &str| {
        let says =
            |status: &serde_json::Value| status["problems"]["mqtt"].as_str().is_some_and(|text| text.contains(why));
        assert_eq!(daemon.status_when(why, says)["mqtt"]["connections"], 0);
    };
    is_refused("it refused the login");
    rig.write("credentials/mqtt", &format!("{PASSWORD}\n"));
    for (wrong, why) in [
        (right.replace("ca.pem", "other.pem"), "UnknownIssuer"),
        (right.replace("localhost", "127.0.0.1"), "not valid for name"),
        (right.replace("rig.", "stranger."), "`cert_file`"),
    ] {
        rig.configure(&wrong);
        daemon.reload();
        is_refused(why);
    }
    rig.configure(&right.replace("rig.key", "stranger.key"));
    daemon.reload();
    daemon.logs("`outputs.mqtt.cert_file` and `key_file` cannot be used together");
    assert!(subscriber.on("pitviper/demo/detections").is_empty());

    rig.configure(&right);
    daemon.reload();
    subscriber.has_every_seq(&daemon);
    assert!(!format!("{}{}{:?}", daemon.log(), daemon.status(), broker.retained()).contains(PASSWORD));
}
