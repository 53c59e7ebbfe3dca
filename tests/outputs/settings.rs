//! Mistakes in the outputs' settings.

use crate::support::*;

#[test]
fn each_mistake_is_named_with_its_fix_and_no_secret_is_shown() {
    let mut rig = Rig::light();
    rig.write("short", "hunter2\n");
    rig.write("empty", "");
    let refuses = |rig: &Rig, verb, outputs: &str, fix| {
        rig.configure(outputs);
        let output = rig.command(verb).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(78), "{outputs}: {errors}");
        assert!(errors.contains(fix), "{outputs}: {errors}");
        assert!(!errors.contains("hunter2"), "{outputs}: {errors}");
    };
    // `check` opens no connection and no port.
    for (outputs, fix) in [
        ("mqtt: {}", "write mqtt://host:1883"),
        ("mqtt: {url: 'tcp://localhost'}", "write mqtt://host:1883"),
        ("mqtt: {url: 'mqtt://me:hunter2@localhost'}", "use `username` and `password_file`"),
        ("mqtt: {url: 'mqtt://localhost', password: hunter2}", "did you mean `password_file`"),
        ("mqtt: {url: 'mqtt://localhost:99999'}", "from 1 to 65535"),
        ("mqtt: {url: 'mqtt://::1'}", "IPv6 address in [ ]"),
        ("mqtt: {url: 'mqtt://localhost/topic'}", "`topic_prefix`"),
        ("mqtt: {url: 'mqtt://localhost', topic_prefix: 'a/#'}", "without + or #"),
        ("mqtt: {url: 'mqtt://localhost', max_per_second: .nan}", "line 8"),
        ("mqtt: {url: 'mqtt://localhost', spool: {max_mb: 0}}", "from 0.1 to 16384"),
        ("mqtt: {url: 'mqtt://localhost', password_file: short}", "add `username`"),
        ("mqtt: {url: 'mqtt://localhost', username: me, password_file: empty}", "one line of text"),
        ("mqtt: {url: 'mqtt://localhost', ca_file: short}", "write mqtts://"),
        ("mqtt: {url: 'mqtts://localhost', ca_file: short}", "name a PEM file"),
        ("mqtt: {url: 'mqtts://localhost', cert_file: short}", "both `cert_file` and `key_file`"),
        ("http: {listen: '8700'}", "an IP address and a port"),
        ("http: {listen: '0.0.0.0:8700'}", "add `token_file`, or `allow_anonymous: true`"),
        ("http: {token: hunter2}", "unknown key `token`"),
        ("http: {token_file: short}", "16 or more"),
        ("http: {token_file: absent}", "that the daemon's user may read"),
        ("http: {hosts: ['*.example']}", "without ports or wildcards"),
    ] {
        refuses(&rig, "check", outputs, fix);
    }
    refuses(&rig, "run", "http: {listen: '127.0.0.1:0', token_file: 'credential:page'}", "LoadCredential=page:");
    assert!(run(&mut rig.command("check")).contains("only systemd provides them"));
    rig.configure("mqtt: {url: 'mqtt://[::1]'}, http: {listen: '0.0.0.0:8700', allow_anonymous: true}");
    run(&mut rig.command("check"));
    rig.text = rig.text.replace("name: demo\n", "");
    refuses(&rig, "check", "mqtt: {url: 'mqtt://localhost'}", "`name: gate-east`");
}
