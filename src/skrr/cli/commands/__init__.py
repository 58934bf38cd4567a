"""The commands' arguments. Each imports its work late, to keep --help quick."""
