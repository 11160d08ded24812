-- Two years of invented trade, ending today. It has things to find: sales grow, camping sells in summer and clothing
-- in winter, a few customers buy most, and one tent has leaked since a change of supplier six months ago.

-- Numbers with four repeatable dice each, from 0 to 1.
CREATE TEMP TABLE dice AS
WITH RECURSIVE rolls (n, x) AS (
  SELECT 1, 20240701
  UNION ALL
  SELECT n + 1, x * 48271 % 2147483647 FROM rolls WHERE n < 18000
)
SELECT n, x / 2147483647.0 AS a, x * 16807 % 2147483647 / 2147483647.0 AS b,
  x * 69621 % 2147483647 / 2147483647.0 AS c, x * 742938285 % 2147483647 / 2147483647.0 AS d
FROM rolls;
CREATE UNIQUE INDEX temp.dice_by_n ON dice (n);

INSERT INTO categories VALUES
  (1, 'Camping', NULL), (2, 'Clothing', NULL), (3, 'Equipment', NULL),
  (4, 'Tents', 1), (5, 'Sleeping', 1), (6, 'Cooking', 1), (7, 'Jackets', 2), (8, 'Footwear', 2),
  (9, 'Layers', 2), (10, 'Packs', 3), (11, 'Lights', 3), (12, 'Navigation', 3);

-- Ids 1 to 12 are camping, 13 to 24 clothing and 25 to 36 equipment.
WITH catalogue (id, name, euros) AS (VALUES
  (1, 'Ridge 1 tent', 189), (2, 'Ridge 2 tent', 259), (3, 'Basecamp 4 tent', 449), (4, 'Trail tarp', 69),
  (5, 'Summer sleeping bag', 89), (6, 'Down sleeping bag', 279), (7, 'Air mat', 99), (8, 'Camp pillow', 19),
  (9, 'Pocket stove', 45), (10, 'Titanium pot', 52), (11, 'Water filter', 39), (12, 'Enamel mug', 12),
  (13, 'Rain shell', 159), (14, 'Down jacket', 229), (15, 'Wind jacket', 79), (16, 'Winter parka', 329),
  (17, 'Hiking boots', 179), (18, 'Trail shoes', 129), (19, 'Gaiters', 35), (20, 'Wool socks', 18),
  (21, 'Merino shirt', 65), (22, 'Fleece', 75), (23, 'Gloves', 32), (24, 'Beanie', 22),
  (25, 'Day pack 20 l', 69), (26, 'Trek pack 55 l', 199), (27, 'Dry bag', 17), (28, 'Hip pack', 34),
  (29, 'Headlamp', 42), (30, 'Lantern', 36), (31, 'Solar charger', 59), (32, 'Torch', 24),
  (33, 'Compass', 29), (34, 'GPS watch', 349), (35, 'Map case', 14), (36, 'Binoculars', 119)
)
INSERT INTO products
SELECT id, 4 + (id - 1) / 4, printf('OG-%04d', 1000 + id * 7), name, euros * 100 - 10,
  CAST(euros * (40 + a * 30) AS INTEGER), CAST(b * b * 200 AS INTEGER)
FROM catalogue JOIN dice ON n = id;

WITH
  given AS (SELECT key, value FROM json_each('["Ada","Bruno","Chloe","Dev","Elif","Femi","Greta","Hugo","Ines","Jonas",
    "Kaito","Lena","Mateo","Nora","Omar","Priya","Quinn","Rosa","Sven","Tara"]')),
  family AS (SELECT key, value FROM json_each('["Almeida","Berg","Costa","Dubois","Eriksen","Fischer","Garcia","Haddad",
    "Ito","Jansen","Kowalski","Larsen","Moreau","Novak","Okafor","Patel","Rossi","Silva","Tanaka","Weber"]')),
  places (key, city, country) AS (VALUES
    (0, 'Berlin', 'Germany'), (1, 'München', 'Germany'), (2, 'Paris', 'France'), (3, 'Lyon', 'France'),
    (4, 'Amsterdam', 'Netherlands'), (5, 'Madrid', 'Spain'), (6, 'Milano', 'Italy'), (7, 'Wien', 'Austria'),
    (8, 'Kraków', 'Poland'), (9, 'Malmö', 'Sweden'), (10, 'Porto', 'Portugal'), (11, 'Dublin', 'Ireland'))
INSERT INTO customers
SELECT n, given.value || ' ' || family.value, lower(given.value || '.' || family.value) || n || '@example.com',
  iif(d < 0.7, printf('+1 555 01%02d', n % 100), NULL), city, country,
  date('now', printf('-%d days', 735 * (1 - (n - 1) / 900.0)))
FROM dice
JOIN given ON given.key = CAST(a * 20 AS INTEGER)
JOIN family ON family.key = CAST(b * 20 AS INTEGER)
JOIN places ON places.key = CAST(c * c * 12 AS INTEGER)
WHERE n <= 900;

-- The gaps between orders shrink as the shop grows. Each buyer has joined by then, and early ones buy most.
WITH timed AS (
  SELECT *, 730 * (1 - (n + d) / 6001.0) * (1 - (n + d) / 15000.0) AS days_ago FROM dice WHERE n <= 6000
)
INSERT INTO orders (id, customer_id, status, channel, placed_at)
SELECT n, 1 + CAST(a * a * 900 * (1 - days_ago / 735) AS INTEGER),
  CASE WHEN b < 0.04 THEN 'cancelled' WHEN days_ago < 1 THEN 'new' WHEN days_ago < 3 THEN 'paid'
    WHEN days_ago < 8 THEN 'shipped' ELSE 'delivered' END,
  CASE WHEN c < 0.1 + n / 15000.0 THEN 'app' WHEN c < 0.9 THEN 'web' ELSE 'phone' END,
  datetime('now', printf('-%d seconds', days_ago * 86400))
FROM timed;

WITH lines AS (
  SELECT orders.id, c, 1 + CAST(b * 12 AS INTEGER) + 12 * CASE
    WHEN a >= 0.75 THEN 2
    WHEN a < iif(strftime('%m', placed_at) BETWEEN '04' AND '09', 0.55, 0.15) THEN 0
    ELSE 1 END AS product_id
  FROM orders JOIN dice ON n BETWEEN orders.id * 3 - 2 AND orders.id * 3
  WHERE n % 3 = 0 OR d < 0.5
)
INSERT OR IGNORE INTO order_items
SELECT lines.id, product_id, iif(price_cents < 4000, 1 + CAST(c * c * 4 AS INTEGER), 1), price_cents
FROM lines JOIN products ON products.id = product_id;

UPDATE orders SET total_cents = (SELECT sum(quantity * unit_price_cents) FROM order_items WHERE order_id = orders.id);

CREATE TEMP TABLE delivered AS
SELECT order_id, product_id, customer_id, quantity * unit_price_cents AS cents, date(placed_at, '+8 days') AS day,
  product_id = 2 AND placed_at > datetime('now', '-6 months') AS leaks, a, b, c, d
FROM order_items
JOIN orders ON orders.id = order_id
JOIN dice ON n = 1 + (order_id * 37 + product_id * 1009) % 18000
WHERE status = 'delivered'
ORDER BY order_id, product_id;

INSERT INTO refunds (order_id, product_id, amount_cents, reason, refunded_on)
SELECT order_id, product_id, cents,
  CASE WHEN leaks THEN 'faulty' WHEN product_id BETWEEN 13 AND 22 AND b < 0.7 THEN 'wrong size'
    WHEN b < 0.5 THEN 'changed mind' WHEN b < 0.85 THEN 'damaged in transit' ELSE 'faulty' END, day
FROM delivered
WHERE a < CASE WHEN leaks THEN 0.7 WHEN product_id BETWEEN 13 AND 22 THEN 0.04 ELSE 0.02 END;

INSERT INTO reviews (product_id, customer_id, stars, body, written_on)
SELECT product_id, customer_id, stars, CASE
  WHEN leaks THEN '["Leaked at the seams on the first night.","Water came in under the door.",
    "My old one was fine, but this one leaks."]' ->> CAST(b * 3 AS INTEGER)
  WHEN stars <= 3 THEN '["Heavier than I expected.","Does the job.","Took a week to arrive.",null]' ->> CAST(b * 4 AS INTEGER)
  ELSE '["Well made.","Used it all season.","Would buy again.","Good value.",null]' ->> CAST(b * 5 AS INTEGER) END, day
FROM (SELECT *, iif(leaks, 1 + (d > 0.7), 5 - CAST(d * d * 3.4 AS INTEGER)) AS stars FROM delivered)
WHERE c < iif(leaks, 0.5, 0.15);

INSERT INTO api_tokens VALUES ('payments', 'not-a-real-token'), ('shipping', 'not-one-either');
