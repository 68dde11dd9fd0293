package gate

deny contains "known-tools" if not input.tool in {"search", "read_file", "summarize"}

deny contains "regions" if input.args.region in {"north", "south"}

deny contains "page-size" if input.args.limit > 1000

deny contains "drops" if regex.match(`(?i)drop\s+table`, input.args.query)

deny contains "identity-numbers" if regex.match(`\b\d{3}-\d{2}-\d{4}\b`, input.args.query)

decision := {"allow": count(deny) == 0, "rules": deny}
