-- The text that a plan commits to, encrypted. sealed is empty if there is none, or it
-- was erased. A body with no row here is from before, and may hold its text in clear.
CREATE TABLE plan_texts (
  id     {BYTES} PRIMARY KEY,
  sealed {BYTES} NOT NULL
);

-- An event was known by a plain digest, from which its reason could be guessed. keyed
-- is set once digest, and event in rights_holds, are the plan's commitment to it.
ALTER TABLE rights_events ADD COLUMN keyed BIGINT NOT NULL DEFAULT 0;

-- The other names that the identity provider has given for someone who signed in.
CREATE TABLE known_names (
  name  TEXT NOT NULL,
  alias TEXT NOT NULL,
  PRIMARY KEY (name, alias)
);

ALTER TABLE sign_ins ADD COLUMN subject TEXT NOT NULL DEFAULT '';
