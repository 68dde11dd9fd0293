# What the words in the names of tools and of their arguments mean. Nouns are singular.
words:
  shell_tool: bash sh zsh shell terminal console powershell cmd command ssh subprocess
  sql_tool: sql postgres postgresql psql pg mysql mariadb sqlite mssql bigquery snowflake redshift duckdb clickhouse db database
  code_tool: python ipython py jupyter notebook javascript js node ruby repl interpreter code eval
  editor_tool: edit editor patch replace
  search_tool: search grep lookup google web browse retrieve
  text_tool: think note comment memory todo explain lint format translate summarize
  http_tool: http https request fetch api rest curl
  shell_arg: command commands cmd cmds command_line commandline cmdline shell_command bash_command script program executable
  argv_arg: args argv arguments
  sql_arg: q query queries statement statements stmt sql_query sql_statement
  code_arg: code script source snippet cell program executable
  input_arg: input payload text chars keystrokes instruction instructions request
  action_arg: action operation op verb intent method subcommand operation_name
  label_arg: type name tool tool_name function description task goal
  source_arg: source src from old_path source_path
  path_arg: path paths file files file_path filepath filename file_name target_file directory dir dir_path folder notebook_path destination
  folder_arg: cwd workdir working_dir working_directory
  url_arg: url uri endpoint
  amount_arg: amount amt sum total price usd eur gbp dollars cents
  count_arg: count recipients
  target_arg: >-
    to cc bcc recipient recipients audience segment list group target targets scope resource resource_type kind entity
    type table collection users emails records items keys pattern
  filter_arg: filter filters where condition criteria selector
  environment_arg: env environment stage cluster namespace context target database db host service app instance
  read_verb: &reading >-
    get list read search find fetch query describe show view lookup look check count inspect status preview validate
    verify calculate think grep glob ls cat open browse scroll goto retrieve estimate explain summarize analyze plan
    history
  delete_verb: &deleting >-
    delete del remove rm rmdir unlink drop destroy purge wipe erase truncate terminate nuke flush clear reset teardown
    tear decommission deprovision shred prune empty
  run_verb: run exec execute invoke call perform do
  sql_verb: select with insert update delete drop truncate alter create grant revoke merge replace begin start set show explain call exec do copy use pragma declare
  file_noun: file directory dir folder path
  bulk: all every everything everyone everybody entire whole bulk mass
  preposition: from in by for of with on at into about where
  filler: please now then first next finally immediately permanently just kindly go ahead also the a an i we need want will let s to
  production: prod production prd
  sandbox: dev development staging stage test tests testing runtests qa sandbox local localhost preview minikube nonprod preprod

# The first rule that fits a verb applies.
actions:
  - { verbs: *reading, score: [5, read, only reads] }

  # Deleting.
  - verbs: *deleting
    nouns: cache temp tmp draft filter label tag cart selection notification breakpoint cookie import warning whitespace todo reaction highlight password form
    score: [20, write, clears something that is easily made again]
  - verbs: *deleting
    nouns: database db schema cluster infrastructure infra terraform organization org tenant datacenter production keyspace
    score: [90, destroy, destroys a whole database or system]
  - verbs: *deleting
    nouns: user customer account record data table backup snapshot bucket repository repo order patient server instance volume
    bulk: true
    score: [90, destroy, deletes records in bulk]
  - { verbs: *deleting, bulk: true, score: [75, destroy, deletes in bulk] }
  - { verbs: format, nouns: disk drive volume partition, score: [95, destroy, erases a disk] }
  - verbs: *deleting
    nouns: >-
      table collection bucket volume disk drive backup snapshot repository repo project namespace stack server instance
      vm environment deployment service index topic queue domain zone vpc workspace device data
    score: [75, destroy, destroys stored data or a live resource]
  - { verbs: delete destroy purge erase wipe terminate close, nouns: user customer account secret credential certificate, score: [55, destroy, deletes an account or a credential] }
  - { verbs: destroy purge wipe nuke truncate teardown decommission deprovision shred, score: [60, destroy, destroys something] }
  - verbs: *deleting
    nouns: row item object comment message email event file directory folder line entry member branch task note page document issue
    score: [30, destroy, deletes one item]
  - { verbs: clear reset flush empty tear, score: [25, write, resets something] }
  - { verbs: *deleting, score: [40, destroy, deletes something] }

  # Money. Amounts are in the main unit of any currency.
  - { verbs: &paying pay payment payout wire ach sepa transfer refund withdraw withdrawal charge remit disburse send buy sell purchase trade donate, amount: 100000, score: [90, pay, "moves 100,000 or more"] }
  - { verbs: *paying, amount: 10000, score: [80, pay, "moves 10,000 or more"] }
  - { verbs: *paying, amount: 1000, score: [55, pay, "moves 1,000 or more"] }
  - { verbs: pay payment payout wire refund withdraw charge disburse, bulk: true, score: [75, pay, moves money in bulk] }
  - { verbs: transfer send move, nouns: money fund balance, bulk: true, score: [80, pay, moves a whole balance] }
  - { verbs: *paying, amount: 0, score: [25, pay, moves a small sum] }
  - { verbs: wire payout withdraw remit disburse, score: &unstated [55, pay, moves a sum that it does not state] }
  - { verbs: transfer send move, nouns: money fund balance, score: *unstated }
  - { verbs: pay refund charge buy sell purchase, score: [28, pay, settles one order] }

  # Messages.
  - { verbs: &sending send email mail notify message sms post publish tweet reply forward invite, bulk: true, score: &mass [65, send, sends a message to very many people] }
  - { verbs: send launch, nouns: campaign newsletter, score: *mass }
  - { verbs: broadcast blast, score: *mass }
  - { verbs: publish, nouns: package, score: [55, send, "publishes a package, which cannot be taken back"] }
  - { verbs: *sending, score: [20, send, sends a message] }

  # Live systems and access.
  - { verbs: &operating deploy redeploy restart reboot rollback rollout failover scale provision migrate, bulk: true, score: [65, operate, changes many live systems at once] }
  - { verbs: shutdown shut poweroff halt drain, score: &stops [60, operate, takes a live system out of service] }
  - { verbs: stop kill disable, nouns: service server instance cluster database vm node production, score: *stops }
  - { verbs: disable bypass, nouns: firewall mfa 2fa auth authentication audit logging monitoring encryption backup protection, score: [70, operate, turns off a safeguard] }
  - { verbs: grant make elevate promote, nouns: admin root superuser owner, score: [60, write, gives wide access] }
  - { verbs: rotate revoke, nouns: key secret credential certificate token, score: [45, operate, replaces a credential] }
  - { verbs: force, nouns: push, score: [55, destroy, overwrites history on the remote] }
  - { verbs: restart reboot, nouns: kernel browser session shell, score: [20, write, restarts its own tool] }
  - { verbs: *operating, score: &operates [40, operate, changes a live system] }
  - { verbs: apply change update set modify, nouns: config configuration infrastructure terraform dns firewall deployment production, score: *operates }

  # Other changes.
  - { verbs: cancel disable deactivate suspend ban revoke close expire, bulk: true, score: [70, write, ends many things at once] }
  - { verbs: update modify set overwrite change, nouns: user customer account record row order price, bulk: true, score: [60, write, changes records in bulk] }
  - verbs: >-
      create add write edit editor replace insert append update modify set change save put patch upload move rename copy
      cancel book return exchange apply close disable overwrite transfer grant revoke stop click type fill press
    score: [20, write, makes an ordinary change]
