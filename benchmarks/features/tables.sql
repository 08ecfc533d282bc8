-- facts
SELECT value AS id, CAST(r % 50 AS INT) AS few, r % ({n} / 4) AS many, r % ({n} / 20) AS dim,
       CAST(r % 99991 AS DECIMAL(10, 0)) * 0.01 AS price, CAST(r % 1000003 AS DOUBLE) / 7e0 AS ratio,
       DATE '2015-01-01' + CAST(r % 3653 AS INT) AS day, to_timestamp_micros(1420070400000000 + r * 140001) AS moment,
       'kind ' || (r % 7) AS kind, 'user' || (r % ({n} / 5)) || '@site' || (r % 5) || '.example' AS mail,
       'Parcel ' || (r % 9973) || ' went to ' || substr(md5(CAST(r AS TEXT)), 1, 12) || ' on line ' || (r % 31) AS note,
       CASE WHEN r % 11 > 0 THEN r % 100003 END AS maybe
FROM (SELECT value, (value * 48271 % 2147483647) * (value % 8191 + 16807) % 2147483647 AS r FROM range({n}));
-- dims
SELECT value AS id, 'user' || (value * 4) || '@site' || (value * 4 % 5) || '.example' AS mail, 'region ' || (value % 23) AS region,
       value * 20 AS low, value * 20 + 9 AS high, CASE WHEN value > 0 THEN (value - 1) / 3 END AS parent,
       CAST(value AS DOUBLE) / 7e0 AS ratio
FROM range({n} / 20);
