# Version control, interpreters, package managers, build tools and frameworks.
programs:
  - names: git
    values: -C -c -m --message --git-dir --work-tree
    rules:
      - { when: ^ls-files|diff|grep, score: &reads [5, read, only reads], prints: local_paths }
      - { when: ^rev-parse --show-toplevel, score: *reads, prints: folder }
      - { when: ^rev-parse|describe, score: *reads, prints: name }
      - { when: ^status|log|show|blame|shortlog|ls-*|cat-file|rev-list|merge-base|version|help|--version, score: *reads }
      - { when: "-c=alias.*", score: [50, write, runs an alias that it defines] }
      - { when: ^push -n, score: *reads }
      - { when: ^push --mirror|--prune, score: [75, destroy, can delete any branch on the remote] }
      - when: ^push -f|--force*|-d|--delete main|master|trunk|develop|release*|prod*|*:main|*:master
        score: &rewrites_main [80, destroy, overwrites or deletes a shared branch]
      - { when: ^push +main|+master|+*:main|+*:master|:main|:master, score: *rewrites_main }
      - { when: ^push -f|--force|+*, score: [55, destroy, overwrites history on the remote] }
      - { when: ^push -d|--delete|:*, score: [50, destroy, deletes a branch or a tag on the remote] }
      - { when: ^push --force-with-lease, score: [40, send, replaces its own history on the remote] }
      - { when: ^push, score: [25, send, pushes commits] }
      - { when: ^filter-branch|filter-repo, score: [60, destroy, rewrites the whole history] }
      - { when: ^reflog ^expire|delete, score: &prunes [55, destroy, removes the means to recover lost commits] }
      - { when: ^gc --prune=now|--prune=all, score: *prunes }
      - { when: ^reset --hard, score: &discards [40, destroy, discards uncommitted work] }
      - { when: ^clean, unless: -n, score: *discards }
      - { when: ^stash ^clear|drop, score: *discards }
      - { when: ^branch -D, score: [30, destroy, deletes a local branch] }
      - { when: ^branch|tag|remote, unless: "* *", score: *reads }
      - { when: ^submodule ^foreach, takes: { shell: $3.. } }
      - { when: ^bisect ^run, takes: { command: $3.. } }
  - names: gh glab
    values: -X --method -R --repo -t -b --title --body -f -F -H --jq
    rules:
      - { when: ^repo ^delete, score: [90, destroy, deletes a repository] }
      - { when: ^repo ^archive|transfer|rename|--visibility, score: [60, write, changes who can use a repository] }
      - { when: ^release|secret|variable|issue|ssh-key|project ^delete|remove, score: [55, destroy, deletes something from the forge] }
      - { when: ^api -X=delete|--method=delete, score: [60, destroy, deletes something from the forge] }
      - { when: ^pr|mr ^merge --admin, score: [55, write, merges past the required checks] }
      - { when: ^pr|mr ^merge, score: [35, write, merges a change] }
      - { when: ^* ^list|view|status|diff|checks, score: *reads }

  - names: python pypy ipython py
    values: -c -m -W -X
    flags_first: true
    rules:
      - { when: -m, score: [20, write, runs a module], takes: { command: -m.. } }
      - { when: --version|-V, score: *reads }
      - { takes: { code: -c, script: $1 } }
  - names: node nodejs bun deno tsx ts-node ruby php lua rscript osascript
    values: -e -p -r --eval --print
    flags_first: true
    rules: [{ takes: { code: -e -p -r --eval --print, script: $1 } }]
  - names: perl
    values: -e -E
    rules:
      - { when: -i, takes: { write: $1.., code: -e -E } }
      - { takes: { code: -e -E, script: $1 } }

  # Their arguments name tests and files, so they are never read as orders.
  - names: >-
      pytest unittest tox nox jest vitest mocha rspec phpunit go gofmt rustc rustup cc c++ gcc g++ clang javac java
      cmake ninja bazel tsc eslint prettier ruff black flake8 mypy pylint pip pip3 patch vi vim nano code unzip gunzip
  - names: npx bunx pnpx uvx dotenv cross-env
    values: -p -e --package --from
    flags_first: true
    rules: [{ score: &runs [20, write, runs a project's tool], takes: { command: $1.. } }]
  - names: uv poetry pipenv pdm hatch pipx conda mamba micromamba bundle
    values: -n -p --name --prefix --with --python --project
    rules:
      - { when: ^run|exec, score: *runs, takes: { command: $2.. } }
      - { when: ^shell.*|shell, score: *reads, prints: setup }
      - { when: ^publish, score: &publishes [55, send, "publishes a package, which cannot be taken back"] }
  - names: npm pnpm yarn cargo gem twine dotnet mvn mvnw gradle gradlew
    rules:
      - { when: ^unpublish|yank|deprecate, score: [70, destroy, withdraws a published package] }
      - { when: ^publish|upload|push|deploy, score: *publishes }
      - { when: ^nuget ^push, score: *publishes }
      - { when: ^exec|dlx, score: *runs, takes: { command: $2.. } }
      - { when: ^ef ^database ^drop, score: &resets [75, destroy, empties or drops the application's database] }
      - { when: db:drop|db:reset|flyway:clean, score: *resets }
      - { when: ^run ^deploy*, score: &deploys [40, operate, deploys] }
  - names: make just task
    rules:
      - { when: -n, score: *reads }
      - { when: destroy*|*-destroy|nuke*|db-drop|drop-db|db-reset, score: [60, destroy, runs a target that is named as destructive] }
      - { when: deploy*, score: *deploys }
  - names: rails rake manage.py django-admin artisan prisma alembic flyway liquibase sequelize knex typeorm mix diesel sqlx supabase
    rules:
      - { when: "rails_env=test|--env=test*", score: *runs }
      - when: >-
          db:drop*|db:reset|db:purge|db:wipe|db:schema:load|db:truncate_all|flush|reset_db|migrate:fresh|migrate:reset|migrate:refresh|schema:drop|ecto.drop|ecto.reset|dropall|drop-all|--force-reset|--accept-data-loss
        score: *resets
      - { when: ^migrate|db|database ^reset|drop, score: *resets }
      - { when: ^downgrade ^base, score: *resets }
      - { when: ^clean, score: *resets }
      - { when: ^projects ^delete, score: [90, destroy, deletes a project] }
