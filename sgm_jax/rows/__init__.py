"""The row model that the fast recipes for tables and for series are both built on."""
