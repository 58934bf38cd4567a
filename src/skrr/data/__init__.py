"""Tables: their readers, one type inference, sources of rows, and their preparation."""
