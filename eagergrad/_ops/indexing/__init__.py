"""Subscripts: reading and writing by basic, advanced and boolean indices."""
