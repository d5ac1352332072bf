"""The fault drill: real processes under traffic, hit at random, then the books are checked."""
