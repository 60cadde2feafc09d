"""Questions about rows, and the engines that put them to one chunk of rows after another."""
