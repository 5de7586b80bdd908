"""What the end-to-end tests share, beside the fixtures of conftest.py."""
