-- A finding's body starts with its receipt's id and then its state, so these
-- three bytes tell the states apart.
CREATE INDEX findings_worst ON findings (campaign, substr(body, 100, 3), run);
CREATE INDEX findings_state ON findings (substr(body, 100, 3), run);

CREATE INDEX campaigns_open ON campaigns (seq, quarantined) WHERE quarantined > 0;
CREATE INDEX refusals_at ON refusals (at);
