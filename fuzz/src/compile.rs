//! Takes any text through the lexer, the parser, the binder, the rules, translation and the renderer. The first byte
//! picks the dialect, and the second the target of a translation.

#![no_main]
#![expect(clippy::unwrap_used, clippy::panic, reason = "a panic is how a finding is reported")]

// A link to the tests' own, which `cargo package` follows and `#[path]` would not.
mod fixture;

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use serde_json::json;
use sqlgate_compiler::write::{BatchOptions, compile_batch};
use sqlgate_compiler::{Grant, Options, Snapshot, compile, dialect, shape};

static SNAPSHOTS: LazyLock<[Snapshot; 6]> = LazyLock::new(|| dialect::ALL.map(fixture::snapshot));

/// Keys without `vault`: a plain one, one that is denied a column, and one with every kind of rule.
static KEYS: LazyLock<[Grant; 3]> = LazyLock::new(|| {
    let tables = ["item", "staff", "sale"];
    [
        json!({ "tables": tables }),
        json!({ "tables": tables, "deny_columns": ["staff.salary"] }),
        json!({
            "tables": tables, "write_tables": tables, "deny_columns": ["staff.salary"],
            "mask_columns": { "staff.email": "email" }, "row_filters": { "sale": "qty < 5" },
        }),
    ]
    .map(|rules| Grant::new(serde_json::from_value(rules).unwrap()).unwrap())
});

fuzz_target!(|input: &[u8]| {
    let [source, target, text @ ..] = input else { return };
    let Ok(sql) = std::str::from_utf8(text) else { return };
    let ([source, target], [plain, denied, ruled]) = ([source, target].map(|byte| usize::from(*byte) % 6), &*KEYS);
    let on = |engine: usize, grant| Options {
        snapshot: Some(&SNAPSHOTS[engine]),
        ..Options::new(dialect::ALL[engine], grant)
    };

    let _ = compile(sql, &Options::new(dialect::ALL[source], plain));
    let _ = compile_batch(sql, &on(source, ruled), BatchOptions { allow_full_table: true, clock: &[] });
    let Ok(plan) = compile(sql, &on(source, plain)) else { return };
    if let Some(before) = shape(sql, &on(source, plain)).unwrap() {
        let rendered = plan.command.sql();
        let again = shape(rendered, &on(source, plain));
        assert!(again == Ok(None) || again == Ok(Some(before.clone())), "{rendered}\nwas {before}\nis  {again:?}");
    }

    // What is rendered must name nothing hidden, which compiling it again under the same key proves.
    for (engine, grant) in [(source, denied), (source, ruled), (target, ruled)] {
        let options = Options { source: dialect::ALL[source], row_cap: Some(10), ..on(engine, grant) };
        let Ok(plan) = compile(sql, &options) else { continue };
        assert!(plan.tables.iter().all(|table| !table.name.eq_ignore_ascii_case("vault")));
        if let Err(refusal) = compile(plan.command.sql(), &on(engine, denied))
            && (engine == source && !refusal.code.starts_with("resource.")
                || refusal.code.starts_with("binding.unknown"))
        {
            panic!("{refusal}\nin {}", plan.command.sql());
        }
    }
});
