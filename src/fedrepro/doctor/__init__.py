"""`fedrepro doctor` checks that a machine can run a configuration, and times its models.

It may import all but `cli` and `api`. It stores nothing but the speeds.
"""
