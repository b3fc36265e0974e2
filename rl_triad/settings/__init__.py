"""Validated settings, and the call notation in which they are typed and shown."""
