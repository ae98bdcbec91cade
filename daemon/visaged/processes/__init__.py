"""Starting, supervising and talking to a child process."""
