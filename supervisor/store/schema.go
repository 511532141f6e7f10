package store

// migrations[n] takes the database from format n to format n+1. One that has
// been released is never edited, and each needs a fixture: see docs/development.md.
var migrations = [...]struct {
	sql     string
	rewrite func(*Tx) error // the records, after the tables
}{{sql: `
CREATE TABLE revision (number INTEGER NOT NULL) STRICT;
INSERT INTO revision VALUES (0);

CREATE TABLE plugins (
	name   TEXT PRIMARY KEY,
	record BLOB NOT NULL
) STRICT;

CREATE TABLE kept (
	name   TEXT NOT NULL,
	origin TEXT NOT NULL,
	id     TEXT PRIMARY KEY
) STRICT;

CREATE TABLE offers (
	plugin    TEXT NOT NULL,
	version   TEXT NOT NULL,
	child     TEXT NOT NULL,
	workspace TEXT NOT NULL,
	recorded  INTEGER NOT NULL,
	offer     BLOB NOT NULL,
	PRIMARY KEY (plugin, version, child, workspace)
) STRICT;

CREATE TABLE profiles (
	name   TEXT PRIMARY KEY,
	record BLOB NOT NULL
) STRICT;

CREATE TABLE sessions (
	id     TEXT PRIMARY KEY,
	report BLOB NOT NULL
) STRICT;

CREATE TABLE refusals (
	plugin  TEXT NOT NULL,
	child   TEXT NOT NULL,
	act     TEXT NOT NULL,
	target  TEXT NOT NULL,
	needs   TEXT NOT NULL,
	why     TEXT NOT NULL,
	count   INTEGER NOT NULL,
	last    INTEGER NOT NULL,
	PRIMARY KEY (plugin, child, act, target)
) STRICT;

CREATE TABLE hours (
	plugin   TEXT PRIMARY KEY,
	last     INTEGER NOT NULL,
	calls    BLOB NOT NULL,
	failures BLOB NOT NULL,
	took     BLOB NOT NULL,
	crashes  BLOB NOT NULL
) STRICT;

CREATE TABLE tokens (
	name   TEXT PRIMARY KEY,
	hash   BLOB NOT NULL,
	record BLOB NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE graphs (
	workspace TEXT PRIMARY KEY,
	size      INTEGER NOT NULL,
	serial    INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE nodes (
	workspace   TEXT NOT NULL,
	words       TEXT NOT NULL,
	id          TEXT NOT NULL,
	parent      TEXT NOT NULL,
	kind        TEXT NOT NULL,
	name        TEXT NOT NULL,
	description TEXT NOT NULL,
	tags        BLOB NOT NULL,
	created_by  TEXT NOT NULL,
	changed_by  TEXT NOT NULL,
	changed     INTEGER NOT NULL,
	UNIQUE (workspace, id)
) STRICT;
CREATE INDEX nodes_by_parent ON nodes (workspace, parent);

CREATE TABLE links (
	workspace  TEXT NOT NULL,
	source     TEXT NOT NULL,
	target     TEXT NOT NULL,
	label      TEXT NOT NULL,
	created_by TEXT NOT NULL,
	PRIMARY KEY (workspace, source, target, label)
) STRICT, WITHOUT ROWID;
CREATE INDEX links_by_target ON links (workspace, target);

CREATE TABLE agent_starts (
	plugin TEXT NOT NULL,
	time   INTEGER NOT NULL
) STRICT;

CREATE TABLE agent_command (words BLOB NOT NULL) STRICT;

CREATE TABLE terminals (
	id     TEXT PRIMARY KEY,
	record BLOB NOT NULL
) STRICT;

CREATE TABLE graph_changes (
	number    INTEGER PRIMARY KEY,
	workspace TEXT NOT NULL,
	kind      TEXT NOT NULL,
	node      TEXT NOT NULL,
	author    TEXT NOT NULL,
	depth     INTEGER NOT NULL
) STRICT;

CREATE TABLE event_queues (
	id        INTEGER PRIMARY KEY AUTOINCREMENT,
	workspace TEXT NOT NULL,
	plugin    TEXT NOT NULL,
	epoch     INTEGER NOT NULL,
	report    BLOB NOT NULL,
	UNIQUE (workspace, plugin)
) STRICT;

CREATE TABLE events (
	id       INTEGER PRIMARY KEY,
	queue    INTEGER NOT NULL,
	handler  TEXT NOT NULL,
	kind     TEXT NOT NULL,
	subject  TEXT NOT NULL,
	key      TEXT,
	depth    INTEGER NOT NULL,
	time     INTEGER NOT NULL,
	state    TEXT NOT NULL,
	failures INTEGER NOT NULL,
	due      INTEGER NOT NULL,
	problem  TEXT NOT NULL,
	data     BLOB
) STRICT;
CREATE INDEX events_by_state ON events (queue, state);
CREATE UNIQUE INDEX events_by_key ON events (queue, key, handler) WHERE key IS NOT NULL;
CREATE INDEX events_retried ON events (queue, subject) WHERE due > 0;
CREATE INDEX events_with_data ON events (queue) WHERE state = 'done' AND data IS NOT NULL;

CREATE TABLE event_calls (
	event   INTEGER NOT NULL,
	number  INTEGER NOT NULL,
	method  TEXT NOT NULL,
	digest  TEXT NOT NULL,
	outcome TEXT NOT NULL,
	answer  BLOB,
	PRIMARY KEY (event, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE event_marks (
	queue INTEGER NOT NULL,
	feed  TEXT NOT NULL,
	name  TEXT NOT NULL,
	value TEXT NOT NULL,
	PRIMARY KEY (queue, feed, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE audit (
	id        INTEGER PRIMARY KEY,
	time      INTEGER NOT NULL,
	kind      TEXT NOT NULL,
	plugin    TEXT NOT NULL,
	workspace TEXT NOT NULL,
	subject   TEXT NOT NULL,
	outcome   TEXT NOT NULL,
	count     INTEGER NOT NULL,
	took      INTEGER NOT NULL
) STRICT;
CREATE INDEX audit_by_kind ON audit (kind, id);
CREATE INDEX audit_by_plugin ON audit (plugin, id);
`}, {rewrite: toFormat2, sql: `
CREATE TABLE recordings (
	plugin    TEXT NOT NULL,
	version   TEXT NOT NULL,
	child     TEXT NOT NULL,
	workspace TEXT NOT NULL,
	accepted  INTEGER NOT NULL,
	harness   TEXT NOT NULL, -- its capabilities, if definitions are held from it
	recorded  INTEGER NOT NULL,
	listed    BLOB NOT NULL,
	PRIMARY KEY (plugin, version, child, workspace, accepted, harness)
) STRICT;
INSERT INTO recordings SELECT plugin, version, child, workspace, workspace = '', '', recorded, offer FROM offers;
DROP TABLE offers;

CREATE TABLE requests (
	plugin     TEXT NOT NULL,
	child      TEXT NOT NULL,
	workspace  TEXT NOT NULL,
	capability TEXT NOT NULL,
	time       INTEGER NOT NULL,
	PRIMARY KEY (plugin, workspace, capability)
) STRICT;

CREATE TABLE hidings (record BLOB NOT NULL) STRICT;

ALTER TABLE audit ADD COLUMN who TEXT NOT NULL DEFAULT '';
`}}
