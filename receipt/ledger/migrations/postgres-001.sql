-- The tables of SQLite's schema 3, which says what each is for, and a few more.
-- Text is bytea, since `text` refuses NUL and follows the database's encoding:
-- `SET bytea_output = 'escape'` shows it.

-- One row: the schema's version, and the one pair of keys that may extend the chain.
CREATE TABLE termgate (version integer NOT NULL, fingerprint bytea NOT NULL);

CREATE TABLE receipts (
  seq        bigint PRIMARY KEY,
  id         bytea NOT NULL UNIQUE,
  host       bytea NOT NULL,
  caller     bytea NOT NULL,
  status     bytea NOT NULL,
  started_at bigint NOT NULL,
  body       bytea NOT NULL
);

CREATE TABLE blocks (
  last_seq bigint NOT NULL,
  host     bytea NOT NULL,
  caller   bytea NOT NULL,
  status   bytea NOT NULL,
  earliest bigint NOT NULL,
  latest   bigint NOT NULL
);
CREATE INDEX ON blocks (last_seq);

CREATE TABLE runs (id bytea PRIMARY KEY, owner bytea NOT NULL, awaits bytea, draft bytea NOT NULL);
CREATE TABLE handles (id bytea PRIMARY KEY, scope bytea NOT NULL, expires_at bigint NOT NULL, body bytea NOT NULL);

CREATE FUNCTION close_run() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  DELETE FROM runs WHERE id = new.id;
  DELETE FROM handles WHERE id = new.id;
  RETURN NULL;
END $$;
CREATE TRIGGER close_run AFTER INSERT ON receipts FOR EACH ROW EXECUTE FUNCTION close_run();

CREATE TABLE requests (
  id         bytea PRIMARY KEY,
  owner      bytea NOT NULL,
  digest     bytea NOT NULL,
  created_at bigint NOT NULL,
  expires_at bigint NOT NULL,
  state      bytea NOT NULL DEFAULT 'pending',
  who        bytea NOT NULL DEFAULT '',
  how        bytea NOT NULL DEFAULT '',
  decided_at bigint NOT NULL DEFAULT 0,
  body       bytea,
  edition    bytea NOT NULL DEFAULT '',
  entry      bytea NOT NULL DEFAULT '',
  person     bytea NOT NULL DEFAULT '',
  reason     bytea NOT NULL DEFAULT ''
);
CREATE INDEX ON requests (owner) WHERE body IS NOT NULL;

CREATE TABLE sessions (
  scope      bytea NOT NULL,
  caller     bytea NOT NULL,
  host       bytea NOT NULL,
  "user"     bytea NOT NULL,
  name       bytea NOT NULL,
  owner      bytea NOT NULL,
  expires_at bigint NOT NULL,
  PRIMARY KEY (scope, caller, host, "user", name, owner)
);

CREATE TABLE grants (id bytea PRIMARY KEY, caller bytea NOT NULL, owner bytea NOT NULL, expires_at bigint NOT NULL, body bytea NOT NULL);

CREATE TABLE reloads (
  owner    bytea PRIMARY KEY,
  name     bytea NOT NULL,
  asked    bigint NOT NULL DEFAULT 0,
  answered bigint NOT NULL DEFAULT 0,
  report   bytea NOT NULL DEFAULT '{}'
);

CREATE TABLE people (
  issuer  bytea NOT NULL,
  subject bytea NOT NULL,
  email   bytea NOT NULL,
  name    bytea NOT NULL,
  PRIMARY KEY (issuer, subject),
  UNIQUE (issuer, name)
);

CREATE TABLE sign_ins (token_sha256 bytea PRIMARY KEY, expires_at bigint NOT NULL, body bytea NOT NULL);

-- The living processes. One that has lost its row is dead for good. A gateway
-- also says where it is reached, and which settings it has held since when.
CREATE TABLE owners (
  name           bytea PRIMARY KEY,
  renewed_at     timestamptz NOT NULL,
  lease          interval NOT NULL,
  url            bytea NOT NULL DEFAULT '',
  certificate    bytea NOT NULL DEFAULT '',
  settings       bytea NOT NULL DEFAULT '',
  settings_since timestamptz NOT NULL DEFAULT now()
);

-- Which gateway has what is held in memory, such as a caller's sessions.
CREATE TABLE homes (key bytea PRIMARY KEY, owner bytea NOT NULL, note bytea NOT NULL, left_at timestamptz);

-- The output that is too long for a receipt.
CREATE TABLE outputs (name bytea PRIMARY KEY, stored_at bigint NOT NULL, body bytea NOT NULL);
