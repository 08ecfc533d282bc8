-- load Parquet
CREATE TABLE copied AS SELECT * FROM '{data}/facts.parquet';
-- insert a row
INSERT INTO copied (id) VALUES (-1);
-- update a row
UPDATE copied SET few = 1 WHERE id = 777;
-- delete a row
DELETE FROM copied WHERE id = 778;
-- update a fiftieth
UPDATE copied SET price = price + 1 WHERE few = 2;
-- delete a fiftieth
DELETE FROM copied WHERE few = 3;
-- save Parquet
COPY copied TO '{scratch}/saved.parquet';
-- save CSV
COPY copied TO '{scratch}/saved.csv';
-- load CSV
COPY copied FROM '{data}/sheet.csv' (HEADER true);
-- create
CREATE TABLE keyed (id BIGINT PRIMARY KEY, many BIGINT);
-- load with a key
INSERT INTO keyed SELECT id, many FROM facts;
-- insert with a key
INSERT INTO keyed VALUES (-1, 1);
