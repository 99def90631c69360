"""The database and the file storage that hold the service's jobs."""
