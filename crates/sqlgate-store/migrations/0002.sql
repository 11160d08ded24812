-- The second format. src/migrate.rs also writes each stored database's sslmode into its URLs, which are sealed.

-- What a committed request changed.
CREATE TABLE receipts (
    id      TEXT NOT NULL PRIMARY KEY,  -- of the request
    receipt BLOB NOT NULL               -- sealed JSON
);
