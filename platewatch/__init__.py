"""How much food is left on a plate. Each command imports its machinery only when it runs, so `--help` is quick."""
