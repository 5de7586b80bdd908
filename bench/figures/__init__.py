"""One benchmark to a file. They are found by being here."""
