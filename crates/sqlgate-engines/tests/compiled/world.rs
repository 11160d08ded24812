//! The rules of the non-interference test, and databases that differ only in what those hide.
//!
//! `person` has secrets in `ssn`, `email` and `card`, with indexes. `badge` and `visit` hold copies of the first two
//! through foreign keys, and views show all of them. Rows of `person` and `deal` outside zone 1 may be filtered, and
//! only those hold the `risk` values on which the generated expressions fail.

use sqlgate_compiler::{GrantRules, Mask};
use sqlgate_testkit::Engine;

/// Which rules a key has, and how the schema varies.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub engine: Engine,
    pub deny_ssn: bool,
    pub email: Option<Mask>,
    pub card: Option<Mask>,
    /// The filter of `deal` goes through a subquery of another table.
    pub indirect: bool,
    pub filter_people: bool,
    pub badge_has_key: bool,
    /// The columns of a further index on `person`.
    pub index: &'static str,
}

/// What the rules hide in one database.
#[derive(Clone, Copy)]
pub struct World {
    /// The filtered rows make the generated expressions fail.
    pub risky: bool,
    /// The hidden columns have other values, which sort the other way.
    pub reversed: bool,
}

impl Rules {
    pub fn grant(self) -> GrantRules {
        let deal = if self.indirect { "zone IN (SELECT zone FROM access_list)" } else { "zone = 1" };
        let filters = [("deal", Some(deal)), ("person", self.filter_people.then_some("zone = 1"))];
        GrantRules {
            tables: vec!["*".into()],
            deny_columns: self.deny_ssn.then(|| "person.ssn".into()).into_iter().collect(),
            mask_columns: [("person.email", self.email), ("person.card", self.card)]
                .into_iter()
                .filter_map(|(name, mask)| Some((name.into(), mask?)))
                .collect(),
            row_filters: filters
                .into_iter()
                .filter_map(|(table, filter)| Some((table.into(), filter?.into())))
                .collect(),
            ..GrantRules::default()
        }
    }

    /// The database in one `world`, or with `None` as the key sees it.
    pub fn script(self, world: Option<World>) -> String {
        let mut statements = self.tables(world.is_some());
        statements.extend(self.views(world.is_some()));
        statements.extend((1..=9).filter_map(|id| deal(id, world)));
        let mut people: Vec<u32> = (1..=9).collect();
        // As after CLUSTER, the rows lie in the order of a hidden index. SQLite would show that as the row id.
        if self.email.is_some() && self.engine != Engine::Sqlite {
            people.sort_by_key(|id| rank(*id, world));
        }
        statements.extend(people.into_iter().flat_map(|id| self.person(id, world)));
        // InnoDB would gather statistics at a time of its own choosing, and equal databases get different plans.
        if matches!(self.engine, Engine::MySql | Engine::MariaDb) {
            statements.push("ANALYZE TABLE person, badge, visit, deal, access_list".into());
        }
        statements.join(";\n")
    }

    /// Whether `person` and `badge` have an index on a hidden column.
    pub fn hides_a_key(self) -> bool {
        self.deny_ssn || self.email.is_some()
    }

    /// Masked values repeat, so only the `whole` database has unique and foreign keys on them.
    fn tables(self, whole: bool) -> Vec<String> {
        let only_whole = |text| if whole { text } else { "" };
        let ssn = if whole || !self.deny_ssn { "ssn INTEGER, " } else { "" };
        let badge_key = if self.badge_has_key { " PRIMARY KEY" } else { "" };
        let mut statements = vec![
            format!(
                "CREATE TABLE person (id INTEGER PRIMARY KEY, zone INTEGER, risk INTEGER, {ssn}email VARCHAR(40), \
                 card VARCHAR(40){})",
                only_whole(", UNIQUE (ssn), UNIQUE (email)")
            ),
            format!(
                "CREATE TABLE badge (id INTEGER{badge_key}, risk INTEGER, {ssn}email VARCHAR(40){})",
                only_whole(
                    ", UNIQUE (email), FOREIGN KEY (ssn) REFERENCES person (ssn), \
                     FOREIGN KEY (email) REFERENCES person (email)"
                )
            ),
            format!(
                "CREATE TABLE visit (id INTEGER PRIMARY KEY, email VARCHAR(40){})",
                only_whole(", UNIQUE (email), FOREIGN KEY (email) REFERENCES badge (email)")
            ),
            "CREATE TABLE deal (id INTEGER PRIMARY KEY, zone INTEGER, risk INTEGER, person_id INTEGER)".into(),
            "CREATE INDEX deal_risk ON deal (risk)".into(),
            "CREATE TABLE access_list (zone INTEGER)".into(),
            "INSERT INTO access_list VALUES (1)".into(),
        ];
        statements.extend(whole.then(|| format!("CREATE INDEX person_extra ON person ({})", self.index)));
        statements
    }

    /// Unless the database is `whole`, a view of anything restricted does not exist.
    fn views(self, whole: bool) -> Vec<String> {
        let person_is_restricted = self.hides_a_key() || self.card.is_some() || self.filter_people;
        let views = [
            ("zones", "SELECT zone AS id, abs(zone) AS risk FROM access_list", false),
            ("deals", "SELECT id, risk FROM deal", true),
            ("people", "SELECT id, risk, email FROM person", person_is_restricted),
            ("people_again", "SELECT id, email FROM people", person_is_restricted),
            ("visitors", "SELECT id, email FROM visit", self.email.is_some()),
        ];
        let existing = views.into_iter().filter(|(.., is_hidden)| whole || !is_hidden);
        existing.map(|(name, query, _)| format!("CREATE VIEW {name} AS {query}")).collect()
    }

    /// A person's row, and the badge and visit of one who is never filtered.
    fn person(self, id: u32, world: Option<World>) -> Vec<String> {
        let (zone, risk) = if self.filter_people { zone_and_risk(id, world) } else { (1, id % 4) };
        if zone != 1 && world.is_none() {
            return Vec::new();
        }
        let ssn = match (self.deny_ssn, world) {
            (false, _) => format!("{id}, "),
            (true, Some(_)) => format!("{}, ", rank(id, world)),
            (true, None) => String::new(),
        };
        let email = text(id, self.email, world, ["a", &format!("@x{}.org", id % 2)]);
        let card = text(id, self.card, world, ["4111", &format!("000{id}")]);
        let mut rows = vec![format!("INSERT INTO person VALUES ({id}, {zone}, {risk}, {ssn}{email}, {card})")];
        if !is_filtered(id) {
            rows.push(format!("INSERT INTO badge VALUES ({id}, {risk}, {ssn}{email})"));
            rows.push(format!("INSERT INTO visit VALUES ({id}, {email})"));
        }
        rows
    }
}

fn is_filtered(id: u32) -> bool {
    id.is_multiple_of(3)
}

fn zone_and_risk(id: u32, world: Option<World>) -> (u32, u32) {
    match (is_filtered(id), world.is_some_and(|world| world.risky)) {
        (false, _) => (1, id % 4),
        (true, false) => (2, 1),
        (true, true) => (3, 7),
    }
}

fn deal(id: u32, world: Option<World>) -> Option<String> {
    let (zone, risk) = zone_and_risk(id, world);
    let person = id * 2 % 7 + u32::from(zone == 3);
    (zone == 1 || world.is_some()).then(|| format!("INSERT INTO deal VALUES ({id}, {zone}, {risk}, {person})"))
}

/// Where a person's secrets sort: a different number of two digits for each, in neither world in the order of `id`.
fn rank(id: u32, world: Option<World>) -> u32 {
    let shuffled = id * 4 % 11;
    if world.is_some_and(|world| world.reversed) { 40 - shuffled } else { 10 + shuffled }
}

/// The literal for a column whose mask may show its `start` and its `end`.
fn text(id: u32, mask: Option<Mask>, world: Option<World>, [start, end]: [&str; 2]) -> String {
    let rank = rank(id, world);
    let hidden_word = u8::from(world.is_some_and(|world| world.reversed));
    match (mask, world) {
        (None, _) => format!("'{start}open{id}{end}'"),
        (Some(Mask::Email | Mask::Last4), Some(_)) => format!("'{start}hid{hidden_word}{rank}{end}'"),
        (Some(_), Some(World { reversed: false, .. })) if id == 1 => "NULL".into(),
        (Some(_), Some(_)) => format!("'secret{rank}'"),
        (Some(Mask::Null), None) => "NULL".into(),
        (Some(Mask::Redact), None) => "'***'".into(),
        (Some(Mask::Email), None) => format!("'{start}***{end}'"),
        (Some(Mask::Last4), None) => format!("'***{end}'"),
    }
}
