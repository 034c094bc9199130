-- Sessions that have left their first directory or set variables. A row whose
-- owner is dead stands for a session that its caller may still believe in.
CREATE TABLE sessions (
  scope      TEXT NOT NULL,
  caller     TEXT NOT NULL,
  host       TEXT NOT NULL,
  user       TEXT NOT NULL,
  name       TEXT NOT NULL,
  owner      TEXT NOT NULL,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (scope, caller, host, user, name, owner)
) WITHOUT ROWID;

-- The file in which a request was made, as it then stood. After a restore, that
-- tells the requests that came with the backup from those made since. The former
-- get the state `void`.
ALTER TABLE requests ADD COLUMN edition TEXT NOT NULL DEFAULT '';

CREATE INDEX waiting_requests ON requests (created_at) WHERE body IS NOT NULL;

-- The rest of an answer: the entry of the configuration that its giver signed in
-- as, the person behind that, and the reason for a no.
ALTER TABLE requests ADD COLUMN entry TEXT NOT NULL DEFAULT '';
ALTER TABLE requests ADD COLUMN person TEXT NOT NULL DEFAULT '';
ALTER TABLE requests ADD COLUMN reason TEXT NOT NULL DEFAULT '';

-- Grants. One with an `owner` holds in that process alone, and ends with it.
CREATE TABLE grants (
  id         TEXT PRIMARY KEY,
  caller     TEXT NOT NULL,
  owner      TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  body       TEXT NOT NULL
);

-- The running processes, and how often each has been asked to read its settings
-- again and has done so. `report` is how that went the last time.
CREATE TABLE reloads (
  owner    TEXT PRIMARY KEY,
  name     TEXT NOT NULL,
  asked    BIGINT NOT NULL DEFAULT 0,
  answered BIGINT NOT NULL DEFAULT 0,
  report   TEXT NOT NULL DEFAULT '{}'
);

-- The people who have signed on. Each keeps the e-mail address that they first
-- came with, and a name that no other account at that provider gets.
CREATE TABLE people (
  issuer  TEXT NOT NULL,
  subject TEXT NOT NULL,
  email   TEXT NOT NULL,
  name    TEXT NOT NULL,
  PRIMARY KEY (issuer, subject),
  UNIQUE (issuer, name)
);

-- The console's sessions, by a hash of their token.
CREATE TABLE sign_ins (
  token_sha256 TEXT PRIMARY KEY,
  expires_at   BIGINT NOT NULL,
  body         TEXT NOT NULL
);

-- How to find a change on its target. Until `expires_at`, a started run that has
-- one is not written off when its owner dies: a process of `scope` adopts it.
CREATE TABLE handles (
  id         TEXT PRIMARY KEY,
  scope      TEXT NOT NULL,
  expires_at INTEGER NOT NULL,
  body       TEXT NOT NULL
) WITHOUT ROWID;

CREATE TRIGGER drop_handle AFTER INSERT ON receipts BEGIN
  DELETE FROM handles WHERE id = new.id;
END;
