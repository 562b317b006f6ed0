"""The kinds of figure, as plain data. The scripts in `templates/page` draw them."""
