CREATE TABLE shops (id INT PRIMARY KEY, name TEXT DEFAULT 'east')
DUPLICATE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 3 PROPERTIES ("colocate_with" = "shops");
CREATE TABLE sales (day DATE NOT NULL, shop INT REFERENCES shops, total DECIMAL(9, 2) SUM, note TEXT REPLACE)
AGGREGATE KEY(day, shop)
PARTITION BY RANGE(day) (PARTITION old VALUES LESS THAN ("2026-02-01"), PARTITION new VALUES LESS THAN MAXVALUE)
DISTRIBUTED BY HASH(shop) BUCKETS 3 PROPERTIES ("colocate_with" = "shops");
CREATE TABLE odd (at TIMESTAMP, span INTERVAL, list INT[], share DOUBLE) PARTITION BY date_trunc('month', at);
INSERT INTO shops (id) VALUES (1), (2);
INSERT INTO sales VALUES ('2026-01-05', 1, 10, 'a'), ('2026-02-01', 2, 7.5, 'a');
INSERT INTO sales VALUES ('2026-01-05', 1, 5, 'b');
INSERT INTO odd VALUES ('2026-01-01 10:00:00', INTERVAL '1 day', [1, 2], 0.5), (NULL, NULL, NULL, NULL);
CREATE VIEW named AS SELECT id, name, day, total FROM shops JOIN sales ON id = shop;
CREATE MATERIALIZED VIEW totals AS SELECT shop, sum(total) AS total FROM sales GROUP BY shop;
