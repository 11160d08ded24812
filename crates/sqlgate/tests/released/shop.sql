-- The database that the stored requests write to, as it was before any of them.
CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT NOT NULL, email TEXT, notes TEXT);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customer (id) ON DELETE CASCADE,
    total REAL NOT NULL,
    status TEXT NOT NULL DEFAULT 'new'
);
CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT NOT NULL, stock INTEGER NOT NULL);
INSERT INTO customer VALUES (1, 'Ann', 'ann@example.com', 'private'), (2, 'Björn', 'bjorn@example.com', NULL);
INSERT INTO orders VALUES (1, 1, 10.5, 'new'), (2, 2, 20, 'paid'), (3, 2, 30.25, 'new');
INSERT INTO item VALUES (1, 'tent', 5), (2, 'stove', 7), (3, 'lamp', 9);
