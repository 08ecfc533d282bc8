CREATE TABLE log (at TIMESTAMP, n INT DEFAULT 6 ^ 3, price DECIMAL(6, 2));
INSERT INTO log (at, price) VALUES ('2026-01-01 10:00:00.123456789', 2.75);
CREATE VIEW old (whole, bits, third, day) AS SELECT price::INT, 2 ^ 3, price / 3, at::DATE + INTERVAL '36 hours' FROM log;
CREATE MATERIALIZED VIEW kept AS SELECT price::INT AS whole FROM log;
