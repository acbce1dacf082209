#!/bin/sh
# Ask, claim and report with curl. SAYSO_URL is what `sayso agent add NAME --http` printed.
set -eu
api="$SAYSO_URL/v1/requests"
field() { python3 -c "import json, sys; print(json.load(sys.stdin)['$1'])"; }

id=$(curl -sS --fail-with-body "$api" -d '{
  "title": "Refund order 1042",
  "author": "'"$SAYSO_AUTHOR"'",
  "payload": {"order": 1042, "amount": 120.00}
}' | field id)

while [ "$(curl -sS --fail-with-body "$api/$id?wait=25" | field status)" = open ]; do :; done

# The claim fails unless the request was approved and has not run.
claim=$(curl -sS --fail -X POST "$api/$id/claim" | field claim)
echo "refunding"
curl -sS --fail -o /dev/null "$api/$id/report" -d '{"claim": "'"$claim"'", "outcome": "done"}'
