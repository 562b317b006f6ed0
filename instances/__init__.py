"""What each problem is: typed data, files, the array form, and the checker for its solutions."""
