"""main.py REQUESTS TURNS: a service that spends TURNS on pricing in each request, and 30,000 on rendering."""

import sys

import pricing
import rendering

for _ in range(int(sys.argv[1])):
    pricing.run(int(sys.argv[2]))
    rendering.run(30000)
