# Settings, for `mangrove server --config server.yaml`. Each key is a flag; see docs/server.md.
repo-allowlist: github.com/acme/*,!github.com/acme/sandbox
external-url: https://mangrove.example.com
data-dir: /var/lib/mangrove
repo-config: /etc/mangrove/repos.yaml

# Any secret can come from a file.
gh-token-file: /run/secrets/github-token
gh-webhook-secret-file: /run/secrets/webhook-secret

# A merge request's roots are applied one at a time, unless its repo file says otherwise.
parallel-apply: false
