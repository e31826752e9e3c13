CREATE SCHEMA reviews;
SET search_path = reviews;

CREATE TABLE partner_feed (id int PRIMARY KEY, body text NOT NULL, stars int NOT NULL);
INSERT INTO partner_feed VALUES (1, 'Great kettle, boils fast', 5), (2, 'The lid broke in a week', 1), (3, 'Great value', 4);
CREATE TABLE approved_feed (LIKE partner_feed INCLUDING ALL);
INSERT INTO approved_feed VALUES (11, 'Sturdy and quiet', 5), (12, 'Leaks at the spout', 1), (13, 'Great handle, sturdy base', 4);

CREATE TABLE normalized (id int, origin text, body text, stars int);
CREATE TABLE features (word text, origin text, weight float8);
CREATE TABLE search_index (id int, origin text, terms tsvector);

CREATE PROCEDURE build_normalized(feed text) LANGUAGE plpgsql SET search_path = reviews AS $$
BEGIN
  DELETE FROM normalized;
  EXECUTE format('INSERT INTO normalized SELECT id, %L, lower(body), stars FROM %I', feed, feed);
END $$;

CREATE PROCEDURE build_features() LANGUAGE sql SET search_path = reviews AS $$
  DELETE FROM features;
  INSERT INTO features SELECT word, origin, avg(stars - 3) FROM normalized, regexp_split_to_table(body, '\W+') word GROUP BY 1, 2;
$$;

CREATE PROCEDURE build_search_index() LANGUAGE sql SET search_path = reviews AS $$
  DELETE FROM search_index;
  INSERT INTO search_index SELECT id, origin, to_tsvector('english', body) FROM normalized;
$$;

-- The probe of a rebuild: the table has rows, and all come from the approved feed.
CREATE PROCEDURE assert_approved(name text) LANGUAGE plpgsql SET search_path = reviews AS $$
DECLARE approved boolean;
BEGIN
  EXECUTE format($q$SELECT bool_and(origin = 'approved_feed') FROM %I$q$, name) INTO approved;
  IF approved IS NOT TRUE THEN
    RAISE '% is empty, or holds rows of another feed', name;
  END IF;
END $$;

CALL build_normalized('partner_feed');
CALL build_features();
CALL build_search_index();
CREATE TABLE legacy_snapshot AS TABLE partner_feed;
CREATE TABLE review_volume AS SELECT stars, count(*) AS reviews FROM partner_feed GROUP BY stars;

CREATE ROLE rights_example_analyst ROLE CURRENT_USER;
GRANT USAGE ON SCHEMA reviews TO rights_example_analyst;
GRANT SELECT ON review_volume TO rights_example_analyst;
