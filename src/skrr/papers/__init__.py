"""The two papers: backward deletion (Wang, Bo and Jiao, 2006), and separability (Wang, 2008)."""
