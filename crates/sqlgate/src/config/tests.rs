//! The file as people write it, and as they miswrite it.

use super::*;

const SECRET: &str = "0123456789abcdef0123456789abcdef";
const VALID: &str = r#"data_dir = "state"

[policy]
max_rows = 50

[databases.shop]
url = "sqlite:shop.db"

[keys.analyst]
secret = "${KEY}"
database = "shop"
tables = ["*"]
expires_at = 2030-01-01T00:00:00Z

[keys.analyst.policy]
timeout_seconds = 3
"#;

fn parse(text: &str) -> Result<Config, String> {
    let environment = |name: &str| match name {
        "KEY" => Some(SECRET.to_string()),
        "ODD" => Some("k@y\"#${KEY}".to_string()),
        _ => None,
    };
    Config::parse(text, Path::new("/etc/gate/sqlgate.toml"), &environment).map_err(|error| error.to_string())
}

#[test]
fn paths_start_at_the_file_and_policies_combine() {
    let config = parse(VALID).unwrap();
    assert_eq!(config.data_dir.unwrap(), Path::new("/etc/gate/state"));
    assert_eq!(config.settings.databases["shop"].open().unwrap().address(), "/etc/gate/shop.db");
    let key = &config.settings.keys[0];
    assert_eq!(key.secrets[0].hash, Secret::new(SECRET).hash());
    assert_eq!(key.settings.expires_at.unwrap().to_string(), "2030-01-01T00:00:00Z");
    let (_, policy) = key.settings.check(&config.settings).unwrap();
    assert_eq!(policy, Policy { max_rows: 50, timeout_seconds: 3, ..Policy::default() });
}

#[test]
fn a_file_saved_on_windows_means_the_same() {
    assert_eq!(parse(&format!("\u{feff}{}", VALID.replace('\n', "\r\n"))), parse(VALID));
}

#[test]
fn a_variable_is_taken_as_it_is() {
    let config = parse("[databases.a]\nurl = 'postgres://app@db/a'\npassword = '${ODD}-$${KEY}-$1'").unwrap();
    assert_eq!(config.settings.databases["a"].password.as_ref().unwrap().expose(), "k@y\"#${KEY}-${KEY}-$1");
}

#[test]
fn a_fault_names_its_line_and_its_fix() {
    for (right, wrong, message) in [
        ("max_rows", "max_row", "line 4: unknown setting max_row. Did you mean max_rows?"),
        ("secret", "secert", "line 10: unknown setting secert. Did you mean secret?"),
        ("[policy]", "[Policy]", "line 3: unknown setting Policy. Did you mean policy?"),
        ("timeout_seconds", "timeout", "line 16: unknown setting timeout. The nearest is timeout_seconds;"),
        ("${KEY}", "${KEYS}", "line 10: the environment variable KEYS is not set"),
        ("${KEY}", "${KEY", "line 10: ${ must be followed by"),
        ("${KEY}", "short", "line 10: keys.analyst.secret: must have 32 characters or more"),
        ("${KEY}", "${KEY}\\n", "line 10: keys.analyst.secret: must not start or end with a space"),
        ("= 50", "= '50'", "line 4: this value must be a whole number"),
        ("= 50", "= 0", "line 4: policy.max_rows: must be from 1 to"),
        ("= 3", "= 0", "line 16: keys.analyst.policy.timeout_seconds: must be from 1 to"),
        ("[\"*\"]", "'*'", "line 12: this value must be a list"),
        ("tables = [\"*\"]", "", "line 9: the setting tables is required here"),
        ("[\"*\"]", "['a.b.c']", "line 12: keys.analyst.tables: \"a.b.c\" is not a valid name in a rule"),
        (
            "= \"shop\"",
            "= 'shops'",
            "line 11: keys.analyst.database: there is no database \"shops\". Did you mean shop?",
        ),
        ("expires_at = 2030-01-01T00:00:00Z", "tools = ['get_table']", "line 13: keys.analyst.tools: there is no tool"),
        ("sqlite:shop.db", "mongodb://db/shop", "line 7: databases.shop.url: "),
        ("data_dir = \"state\"", "redis = 'cache:6379'", "line 1: redis: must be a URL such as redis://"),
        ("data_dir = \"state\"", "traces.url = 'otel:4318'", "line 1: traces.url: must be a URL"),
        ("data_dir = \"state\"", "max_connections = 0", "line 1: max_connections: must be from 16"),
        ("data_dir = \"state\"", "listen = '8080'", "line 1: listen: must be a host and a port"),
        ("data_dir = \"state\"", "public_url = 'sql.example.com'", "line 1: public_url: must be a URL"),
        ("data_dir = \"state\"", "admin.token = '${KEY}'", "line 10: keys.analyst.secret: is also the secret of"),
    ] {
        let error = parse(&VALID.replace(right, wrong)).unwrap_err();
        assert!(error.starts_with(&format!("/etc/gate/sqlgate.toml, {message}")), "{wrong}: {error}");
    }
}

#[test]
fn no_error_quotes_a_secret() {
    for line in ["password = hunter2", "password = \"hunter2", "password = 4242", "pool_size = 'hunter2'"] {
        let error = parse(&format!("[databases.a]\nurl = 'postgres://app@db/a'\n{line}")).unwrap_err();
        assert!(error.contains("line 3") && !error.contains("hunter2") && !error.contains("4242"), "{error}");
    }
    let error = parse("[databases.a]\nurl = 'postgres://app:hunter2#/?@db:x/a'").unwrap_err();
    assert!(error.contains("line 2") && !error.contains("hunter2"), "{error}");
}
