"""The cost report: disk cost by the value of one tag, and why some of it is unallocated."""
