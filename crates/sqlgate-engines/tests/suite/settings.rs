//! Settings are checked without connecting, and a mistake never shows a password.

use sqlgate_engines::{Class, Database, Error, Settings};

fn refusal(settings: &Settings) -> Error {
    let error = Database::new(settings).unwrap_err();
    assert_eq!(error.class, Class::Settings);
    assert!(!format!("{error:?} {settings:?}").contains("s3cr"), "{error:?}");
    error
}

#[test]
fn a_malformed_url_gives_advice() {
    let urls = [
        "postgres://app:s3cr#et@localhost/shop",
        "postgres://app:s3cr/et@localhost/shop",
        "postgres://app:12/s3cr@localhost/shop",
        "postgres://app:12?s3cr@localhost/shop",
        "postgres://app:12?s3cr=et@localhost/shop",
        "postgres://app:s3cr%ff@localhost/shop",
        "postgres://app:s3cr@/shop",
        "postgres://app:s3cr@localhost:99999/shop",
        "postgres://localhost/shop?password=s3cr",
        "postgres://app:s3cr@localhost/shop?sslmode=s3cr",
        "app:s3cr@localhost/shop",
        "host=localhost password=s3cr",
        "sqlite::memory:",
        "sqlite:shop.db?mode=rwc",
        "",
    ];
    for url in urls {
        assert!(refusal(&Settings::new(url)).hint.is_some(), "{url}");
        let writer = Settings {
            write_url: Some(url.into()),
            ..Settings::new(if url.starts_with("sqlite") { "sqlite:a.db" } else { "postgres://app@localhost" })
        };
        assert!(refusal(&writer).message.starts_with("write_url: "), "{url}");
    }
}

#[test]
fn a_url_is_read_as_people_type_it() {
    let cases = [
        (" PostgreSQL://app:s3cr@localhost/shop?SSLMODE=Require\n", "localhost:5432/shop"),
        ("postgres://app:s3@cr@[::1]:6432/my%20shop", "[::1]:6432/my shop"),
        ("postgres://app@localhost", "localhost:5432/app"),
        ("sqlite:///data/a%20b.db", "/data/a b.db"),
        ("sqlite:shop.db", "/base/shop.db"),
    ];
    for (url, address) in cases {
        assert_eq!(
            Database::new(&Settings { base_dir: "/base".into(), ..Settings::new(url) }).unwrap().address(),
            address
        );
    }
}

#[test]
fn settings_that_contradict_each_other_are_refused() {
    let base = || Settings::new("postgres://app:s3cr@localhost/shop");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("empty.pem"), "no certificate").unwrap();
    let ca = |name: &str| Settings { ca_file: Some(name.into()), base_dir: folder.path().into(), ..base() };
    let cases = [
        (Settings { pool_size: 0, ..base() }, "pool_size"),
        (Settings { write_password: Some("s3cr".into()), ..base() }, "without write_url"),
        (Settings { write_url: Some("sqlite:shop.db".into()), ..base() }, "different engines"),
        (ca("missing.pem"), "missing.pem cannot be read"),
        (ca("empty.pem"), "holds no certificate"),
    ];
    for (settings, words) in cases {
        assert!(refusal(&settings).message.contains(words), "{words}");
    }
}
