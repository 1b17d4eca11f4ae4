# yaml-language-server: $schema=mangrove.schema.json
# A repo file, for the top of a repository. Most need none. See docs/configuration.md.
version: 3

# Badly formatted code fails the plan.
fmt: fail

autodiscover:
  # Keep finding roots beside the declared ones. The default, auto, stops once one is declared.
  mode: enabled
  ignore_paths: ["sandbox/**"]

projects:
  # One directory as two roots, each with its own variables and state.
  - &app
    name: app-staging
    dir: app
    terraform_distribution: opentofu
    var_files: [staging.tfvars]
    backend_config: [key=app/staging.tfstate]
  - <<: *app
    name: app-production
    var_files: [production.tfvars]
    backend_config: [key=app/production.tfstate]
    # Only where the server rules list this key in `allowed_overrides`.
    apply_requirements: [approved, mergeable, undiverged]

  - dir: cluster
    # A root in each. A glob or a /regex/ takes the backend's workspaces that match.
    workspaces: [blue, green]
    # For what it reads through ordinary data sources. Remote state gives an order by itself.
    depends_on: [dns]
    # What a provisioner reads, which the code does not show. Relative to `dir`.
    extra_inputs: ["../scripts/*.sh"]

  - dir: dns
    workspace: public
    autoplan:
      # Wait for a `plan` comment.
      enabled: false
      # Replaces what Mangrove infers from the code. Relative to `dir`.
      when_modified: ["*.tf", "../zones/**", "!../zones/drafts"]

  # A root in each matching directory that holds code, for merge requests into these branches.
  - dir: regions/*
    branch: /^(main|release/.*)$/
    terraform_version: 1.9.8
    backend_config: ["key=regions/{dirname}.tfstate"]
