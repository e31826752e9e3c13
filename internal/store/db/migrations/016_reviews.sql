-- What people wrote about a plan, encrypted: the reason for the decision with the id in
-- about, or why its leftover work was taken off the queue. sealed is empty once erased.
CREATE TABLE plan_notes (
  plan    {BYTES} NOT NULL,
  about   TEXT NOT NULL,
  author  TEXT NOT NULL,
  written BIGINT NOT NULL,
  sealed  {BYTES} NOT NULL,
  PRIMARY KEY (plan, about)
);

-- The console's answer to each form, encrypted, for when the form is sent again.
CREATE TABLE form_answers (
  id      {BYTES} PRIMARY KEY,
  expires BIGINT NOT NULL,
  sealed  {BYTES} NOT NULL
);

-- One sign-in link for each person, who is known by their name in lower case. Only a
-- hash of its key is stored.
CREATE TABLE sign_in_links (
  person  TEXT PRIMARY KEY,
  name    TEXT NOT NULL,
  role    TEXT NOT NULL,
  hash    {BYTES} NOT NULL,
  maker   TEXT NOT NULL,
  created BIGINT NOT NULL,
  expires BIGINT NOT NULL,
  used    BIGINT NOT NULL,
  revoked BIGINT NOT NULL
);

-- The hash of the link that began a session, which ends with that link.
ALTER TABLE sign_ins ADD COLUMN link {BYTES};

ALTER TABLE tokens ADD COLUMN maker TEXT NOT NULL DEFAULT '';
ALTER TABLE tokens ADD COLUMN used BIGINT NOT NULL DEFAULT 0;
