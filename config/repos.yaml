# yaml-language-server: $schema=repos.schema.json
# Server rules, for `mangrove server --repo-config repos.yaml`. See docs/configuration.md.
# For each key, the last matching entry that sets it wins.
repos:
  # Every repository.
  - id: /.*/
    # What must hold before `apply`: any of approved (the default), mergeable and undiverged.
    apply_requirements: [approved, mergeable]
    # An approval covers the planned changes that were on show when it was given.
    approval_scope: plan
    # Badly formatted code: off, warn or fail.
    fmt: warn
    # Masked in comments and logs, besides known secrets: a pattern's groups, or else its whole match.
    redact: ['license=(\w+)']
    # A merge request that affects more roots than this waits for a `plan` comment.
    autoplan_max_roots: 100
    # Idle locks and unapplied plans expire. By default they never do.
    lock_ttl: 14d
    plan_ttl: 3d
    # These block an apply until an owner comments `approve_policies`. See docs/guards.md.
    budget:
      currency: USD
      root: {monthly_increase: 200}
      owners: {teams: [finance]}
    destroy_guard:
      addresses: [aws_db_instance, aws_s3_bucket]
      owners: {teams: [platform]}
    # When a merge request locks a state: on_plan, on_apply or disabled.
    repo_locks:
      mode: on_plan

  # This repository's own file may replace the requirements. That file comes from the merge
  # request, so anyone who can open one can then drop them.
  - id: gitlab.example.com/acme/infra
    allowed_overrides: [apply_requirements]
    # Merge requests into other branches are ignored. A later matching entry resets this.
    branch: /^(main|release/.*)$/

  # A team of one: the author's own command is the approval.
  - id: /^github\.com/solo//
    self_approval: true
    # One bucket and a key per root, for roots that declare an empty `backend "s3" {}`.
    backend_config:
      - bucket=solo-state
      - region=eu-west-1
      - key={dir}/terraform.tfstate

  # State hosted by GitLab, for roots that declare an empty `backend "http" {}`.
  # Set TF_HTTP_USERNAME and TF_HTTP_PASSWORD here or in the server's environment.
  - id: gitlab.example.com/acme/platform
    autodiscover:
      ignore_paths: ["sandbox/**"]
    env:
      TF_HTTP_ADDRESS: https://gitlab.example.com/api/v4/projects/42/terraform/state/{dir_encoded}
      TF_HTTP_LOCK_ADDRESS: &lock https://gitlab.example.com/api/v4/projects/42/terraform/state/{dir_encoded}/lock
      TF_HTTP_UNLOCK_ADDRESS: *lock
      TF_HTTP_LOCK_METHOD: POST
      TF_HTTP_UNLOCK_METHOD: DELETE
