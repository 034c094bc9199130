-- A receipt closes its run, so that recording one takes a single statement.
CREATE TRIGGER close_run AFTER INSERT ON receipts BEGIN
  DELETE FROM runs WHERE id = new.id;
END;
