"""Starting, watching and talking to a child process."""
