-- count
SELECT count(*) FROM facts;
-- extremes
SELECT min(id), max(day), min(price) FROM facts;
-- point look-up
SELECT * FROM facts WHERE id = 777;
-- first rows
SELECT id, note FROM facts LIMIT 10;
-- CSV
SELECT kind, sum(price) FROM sheet GROUP BY kind;
-- IN list
SELECT count(*) FROM facts WHERE many IN (3, 14, 15, 92, 65, 35, 89, 79, 32, 38, 46, 26, 43, 383, 279, 502);
-- OR
SELECT count(*) FROM facts WHERE few = 3 OR price < 2 OR maybe IS NULL;
-- LIKE
SELECT count(*) FROM facts WHERE note LIKE '%ab%line 3%';
-- ILIKE
SELECT count(*) FROM facts WHERE note ILIKE '%PARCEL 12%';
-- regular expression
SELECT count(DISTINCT regexp_replace(mail, '^[^@]*@(.*)$', '\1')) FROM facts;
-- text functions
SELECT max(upper(substr(note, 8, 12))), sum(length(mail)), min(replace(mail, 'site', 'x')) FROM facts;
-- concatenation
SELECT max(kind || ':' || mail), min(split_part(note, ' ', 5)) FROM facts;
-- function of few values
SELECT upper(kind), count(*) FROM facts GROUP BY 1;
-- date parts
SELECT extract(year FROM day), extract(month FROM day), count(*) FROM facts GROUP BY 1, 2;
-- date_trunc
SELECT date_trunc('month', moment), avg(ratio) FROM facts GROUP BY 1;
-- filter on a year
SELECT count(*) FROM facts WHERE extract(year FROM moment) = 2017;
-- casts
SELECT max(CAST(id AS TEXT)), sum(CAST(price AS DOUBLE)), max(CAST(moment AS DATE)) FROM facts;
-- CASE
SELECT sum(CASE WHEN few < 10 THEN price WHEN few < 30 THEN price * 2 ELSE 0 END), sum(coalesce(maybe, few)) FROM facts;
-- arithmetic
SELECT sum(sqrt(ratio) + ln(ratio + 1)), sum(id % 7 * few), max(round(ratio, 1)) FROM facts;
-- few groups
SELECT few, kind, sum(price), avg(ratio), max(day) FROM facts GROUP BY few, kind;
-- many groups
SELECT max(n), max(s) FROM (SELECT count(*) AS n, sum(price) AS s FROM facts GROUP BY many);
-- text groups
SELECT mail, count(*) AS n FROM facts GROUP BY mail ORDER BY n DESC, mail LIMIT 10;
-- unique groups
SELECT count(*) FROM (SELECT DISTINCT note, day FROM facts);
-- float groups
SELECT count(*) FROM (SELECT DISTINCT ratio FROM facts);
-- text extremes
SELECT max(m) FROM (SELECT min(note) AS m FROM facts GROUP BY dim);
-- count distinct
SELECT kind, count(DISTINCT mail) FROM facts GROUP BY kind;
-- several distincts
SELECT count(DISTINCT many), count(DISTINCT mail), count(DISTINCT day) FROM facts;
-- FILTER
SELECT few, count(*) FILTER (WHERE price > 500), sum(price) FILTER (WHERE maybe IS NULL) FROM facts GROUP BY few;
-- median
SELECT few, median(ratio) FROM facts GROUP BY few;
-- statistics
SELECT max(s), max(c) FROM (SELECT stddev(ratio) AS s, corr(ratio, id) AS c FROM facts GROUP BY dim);
-- ordered aggregate
SELECT max(length(s)) FROM (SELECT string_agg(kind, ',' ORDER BY id) AS s FROM facts GROUP BY dim);
-- lists
SELECT sum(v) FROM (SELECT unnest(l) AS v FROM (SELECT array_agg(few) AS l FROM facts GROUP BY dim));
-- cube
SELECT few, kind, sum(price) FROM facts GROUP BY CUBE (few, kind);
-- DISTINCT ON
SELECT sum(id) FROM (SELECT DISTINCT ON (dim) id FROM facts ORDER BY dim, moment DESC, id);
-- top rows
SELECT * FROM facts ORDER BY ratio DESC, id LIMIT 10;
-- latest rows
SELECT * FROM facts ORDER BY id DESC LIMIT 10;
-- sort
SELECT id FROM facts ORDER BY moment, id LIMIT 1 OFFSET {half};
-- text sort
SELECT id FROM facts ORDER BY note, id LIMIT 1 OFFSET {half};
-- top of each group
SELECT sum(id) FROM (SELECT id, row_number() OVER (PARTITION BY few ORDER BY ratio DESC, id) AS n FROM facts) WHERE n <= 3;
-- rank
SELECT sum(n) FROM (SELECT rank() OVER (ORDER BY price) AS n FROM facts);
-- running total
SELECT max(s) FROM (SELECT sum(price) OVER (PARTITION BY dim ORDER BY id) AS s FROM facts);
-- lag
SELECT sum(d) FROM (SELECT id - lag(id) OVER (PARTITION BY dim ORDER BY id) AS d FROM facts);
-- moving average
SELECT max(a) FROM (SELECT avg(ratio) OVER (PARTITION BY few ORDER BY id ROWS 6 PRECEDING) AS a FROM facts);
-- moving extreme
SELECT sum(m) FROM (SELECT max(many) OVER (ORDER BY id ROWS BETWEEN 50 PRECEDING AND 50 FOLLOWING) AS m FROM facts);
-- first value
SELECT sum(f) FROM (SELECT first_value(few) OVER (PARTITION BY many ORDER BY id) AS f FROM facts);
-- ntile
SELECT sum(t), max(p) FROM (SELECT ntile(4) OVER w AS t, percent_rank() OVER w AS p FROM facts WINDOW w AS (PARTITION BY dim ORDER BY id));
-- join
SELECT region, sum(price) FROM facts JOIN dims ON dim = dims.id GROUP BY region;
-- large join
SELECT sum(a.few * b.few) FROM facts a JOIN facts b ON a.many = b.id;
-- text join
SELECT region, count(*) FROM facts JOIN dims USING (mail) GROUP BY region;
-- float join
SELECT count(*) FROM facts JOIN dims ON facts.ratio = dims.ratio;
-- full join
SELECT count(f.id), count(d.id) FROM facts f FULL JOIN dims d ON f.maybe = d.id;
-- join with OR
SELECT count(*) FROM dims a JOIN (SELECT * FROM dims WHERE id % 100 = 0) b ON a.id = b.parent OR a.mail = b.mail;
-- range join
SELECT count(*) FROM facts f JOIN (SELECT * FROM dims WHERE id % 500 = 0) d ON f.many BETWEEN d.low AND d.high;
-- inequality join
SELECT count(*) FROM dims a JOIN (SELECT * FROM dims WHERE id < 2000) b ON a.low < b.high;
-- NOT EXISTS
SELECT count(*) FROM dims d WHERE NOT EXISTS (SELECT 1 FROM facts f WHERE f.dim = d.id AND f.few = 7);
-- NOT IN
SELECT count(*) FROM facts WHERE maybe NOT IN (SELECT parent FROM dims WHERE id > 0 AND id % 7 = 0);
-- correlated aggregate
SELECT count(*) FROM facts a WHERE price > (SELECT avg(price) FROM facts b WHERE b.dim = a.dim);
-- lateral top
SELECT sum(t.id) FROM dims d, LATERAL (SELECT id FROM facts f WHERE f.dim = d.id ORDER BY moment, id LIMIT 1) t;
-- UNION
SELECT count(*) FROM (SELECT mail FROM facts UNION SELECT mail FROM dims);
-- EXCEPT
SELECT count(*) FROM (SELECT id FROM facts EXCEPT SELECT many FROM facts);
-- INTERSECT ALL
SELECT count(*) FROM (SELECT dim FROM facts INTERSECT ALL SELECT many FROM facts);
-- shared CTE
WITH t AS (SELECT dim, sum(price) AS s FROM facts GROUP BY dim) SELECT count(*) FROM t a JOIN t b ON a.dim = b.dim + 1 WHERE a.s > b.s;
-- recursion
WITH RECURSIVE t AS (SELECT id, 0 AS depth FROM dims WHERE parent IS NULL UNION ALL SELECT d.id, depth + 1 FROM dims d JOIN t ON d.parent = t.id) SELECT sum(depth) FROM t;
-- long recursion
WITH RECURSIVE t AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM t WHERE n < 2000) SELECT sum(n) FROM t;
