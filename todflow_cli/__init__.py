"""The `todflow` command. It parses, calls and prints."""
