-- What a token may do, as names with commas between them. It is empty for a token that
-- was made before there were scopes, and read_only then decides.
ALTER TABLE tokens ADD COLUMN scopes TEXT NOT NULL DEFAULT '';
