-- The number of the last commit, by which the redo log tells what the database has lost.
ALTER TABLE identity ADD COLUMN commits INTEGER NOT NULL DEFAULT 0;
