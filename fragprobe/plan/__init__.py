"""From layouts to the moves that a kernel must make. Plans are data: `render` turns them into code."""
