"""The tools that textgen is compared with. Each is a program that prints one line of JSON."""
