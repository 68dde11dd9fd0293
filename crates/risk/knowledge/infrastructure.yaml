# Containers, clusters, clouds and data stores.
programs:
  - names: terraform tofu terragrunt pulumi cdk cdktf sam serverless sls sst vagrant
    rules:
      - { when: ^plan|validate|show|output|preview|diff|synth|version|graph|providers, score: &reads [5, read, only reads] }
      - { when: ^ssh, takes: { shell: -c } }
      - { when: ^run-all|run plan, score: *reads }
      - { when: ^state ^rm|push|delete, score: &state [65, destroy, discards infrastructure state] }
      - { when: ^workspace|stack ^delete|rm, score: *state }
      - { when: ^force-unlock, score: *state }
      - { when: destroy|destroy-all|down|remove|delete|-destroy|--destroy, score: &tears_down [90, destroy, tears down infrastructure] }
      - { when: apply|up -auto-approve|--auto-approve|--yes|-y, score: [60, operate, changes infrastructure with no review] }
      - { when: apply, score: [50, operate, changes infrastructure] }
      - { when: ^up|deploy|import|taint, score: &deploys [40, operate, changes a live system] }
  - names: aws-nuke cloud-nuke
    rules: [{ score: *tears_down }]
  - names: aws-vault doppler op
    rules: [{ when: ^exec|run, takes: { command: --.. $3.. } }]
  - names: ansible
    values: -m -a -i -u --args
    rules:
      - { when: -a=*state=absent*, score: [65, destroy, removes something from many machines] }
      - { when: -a|--args, score: [30, write, runs a command on many machines], takes: { shell: -a --args }, remote: true }
  - names: ansible-playbook
    rules: [{ unless: --check|--syntax-check|--list*, score: *deploys }]

  - names: docker podman nerdctl docker-compose podman-compose
    values: >-
      -e -u -w -v -p -H -m -l --env --env-file --user --workdir --volume --publish --name --network --entrypoint --mount
      --platform --context --host --file --project-name --profile --memory --cpus --label --restart --gpus --filter
    rules:
      - { when: "run -v=/:*|--volume=/:*", score: [70, write, gives a container the host's whole disk], takes: { command: $3.. } }
      - { when: ^run ^*terraform*|*tofu*|*kubectl*|*helm*, takes: { command: $2.. } }
      - { when: ^run --privileged, score: [45, write, runs a privileged container], takes: { command: $3.. } }
      - { when: ^exec|run, score: &contained [20, write, runs a command in a container], takes: { command: $3.. } }
      - { when: ^* ^exec|run, score: *contained, takes: { command: $4.. } }
      - { when: ^compose ^* ^exec|run, score: *contained, takes: { command: $5.. } }
      - { when: ^volume ^rm|remove|prune, score: &volumes [60, destroy, deletes volumes and the data in them] }
      - { when: prune --volumes, score: *volumes }
      - { when: down -v|--volumes, score: [50, destroy, deletes a project's volumes and the data in them] }
      - { when: ^system ^prune -a|--all, score: [50, destroy, deletes every stopped container and unused image] }
      - { when: ^stack|service|swarm|node|secret ^rm|remove|leave, score: &removes [65, destroy, deletes a live resource] }
      - { when: "rm|kill \uFFFD", score: [50, destroy, removes containers that are chosen at run time] }
      - { when: rm|rmi|prune, score: [28, destroy, removes containers or images] }
      - { when: ^push, score: [35, send, pushes an image] }
      - { when: ^ps|images|logs|inspect|version|info|stats|top|history, score: *reads }
  - names: kubectl oc k
    values: -n -f -l -o -c -k -p --namespace --context --kubeconfig --filename --selector --output --container --replicas --image
    rules:
      - { when: ^get|describe|logs|top|explain|version|diff|api-*|cluster-info|auth|wait|events, score: *reads }
      - { when: ^completion, score: *reads, prints: setup }
      - { when: ^rollout ^status|history, score: *reads }
      - { when: ^exec|run|debug|rsh, score: *contained, takes: { command: --.. $3.. }, remote: true }
      - { when: delete ^ns|namespace*|ns/*|project*|node*|crd*|customresourcedefinition*, score: [90, destroy, deletes a whole part of a cluster] }
      - { when: delete --all|-A|--all-namespaces, score: [85, destroy, deletes every resource of a kind] }
      - { when: delete ^pv|pvc|pv/*|pvc/*|persistentvolume*|statefulset*|sts, score: [80, destroy, deletes stored data] }
      - { when: delete ^pod|pods|po|pod/*|job|jobs|job/*, score: [35, operate, deletes a pod or a job] }
      - { when: delete, score: *removes }
      - { when: drain|--replicas=0, score: &stops [60, operate, takes a live system out of service] }
      - { when: ^replace|apply --force|--prune, score: *removes }
      - { when: ^create ^clusterrolebinding, score: &grants [60, operate, changes who has access] }
      - { when: ^apply|create|replace|patch|edit|set|scale|rollout|cordon|taint|expose|autoscale, score: *deploys }
  - names: helm helmfile argocd flux istioctl velero
    values: -n -f --namespace --kube-context --set
    rules:
      - { when: ^list|ls|status|get|show|template|lint|history|search|version|diff, score: *reads }
      - { when: ^repo|plugin|dependency, score: [20, write, changes local settings] }
      - { when: uninstall|delete|del|destroy, score: [70, destroy, removes a release and its resources] }
      - { when: install|upgrade|rollback|sync|apply, score: *deploys }
  - names: kubeadm etcdctl
    rules:
      - { when: ^reset, score: *tears_down }
      - { when: del --prefix|--from-key, score: *tears_down }
      - { when: del|remove, score: *removes }

  - names: aws
    values: --profile --region --output --query --endpoint-url
    rules:
      - { when: ^* ^describe*|list*|get*|ls|head*|wait|tail|scan|query|help, score: *reads }
      - { when: ^s3 ^rb, score: &empties [85, destroy, deletes stored objects in bulk] }
      - { when: ^s3 ^rm --recursive, score: *empties }
      - { when: ^s3 ^sync --delete, score: &mirrors [60, destroy, deletes what the source lacks] }
      - { when: ^s3 ^rm, score: &object [50, destroy, deletes a stored object] }
      - { when: ^s3 ^cp|sync|mv --acl=public*|public-read*, score: *grants }
      - { when: ^s3 ^cp|sync|mv, score: [25, write, copies objects], takes: { upload: $3 } }
      - { when: ^sqs ^delete-message*, score: [25, write, acknowledges a message] }
      - when: delete-db-instance|delete-db-cluster|delete-cluster|delete-table|delete-stack|delete-bucket|delete-file-system|delete-hosted-zone|delete-backup-vault|close-account|schedule-key-deletion
        score: &store [90, destroy, "deletes a database, a cluster or a whole project"]
      - { when: delete*|terminate*|purge*|deregister*|batch-delete*|remove*|release-address, score: &cloud [75, destroy, deletes cloud resources] }
      - { when: stop-*|reboot-*|disable-*|revoke-*|detach-*, score: *stops }
      - { when: "attach-*-policy|put-*-policy|put-*-acl|create-access-key|create-login-profile|0.0.0.0/0", score: *grants }
      - { when: ^* ^create*|update*|modify*|put*|run*|deploy|change*, score: *deploys }
  - names: >-
      gcloud az doctl eksctl kops oci ibmcloud linode-cli hcloud scw openstack heroku fly flyctl vercel netlify railway
      firebase wrangler vault consul nomad pscale neonctl databricks bq cbt virsh
    rules:
      - { when: ssh|run -c|--command, takes: { shell: -c --command }, remote: true }
      - { when: ^query, takes: { sql: $2.. } }
      - { when: ^config|auth|login, score: [20, write, changes local settings] }
      - { when: project*|group|sql|postgres|mysql|database*|db|cluster*|spanner|aks|apps|d1 delete|destroy, score: *store }
      - { when: ^delete ^cluster, score: *store }
      - { when: apps:destroy|pg:reset|firestore:delete|database:remove, score: *store }
      - { when: delete|delete-*|destroy|*:destroy|*:delete|terminate|undefine|purge|rm|remove, score: *cloud }
      - { when: stop|deallocate|reset|seal|disable|revoke, score: *stops }
      - { when: "*-iam-policy*", unless: get-*, score: *grants }
      - { when: ^role ^assignment ^create, score: *grants }
      - { when: list|describe|show|get|logs|read|status|info|version|whoami, score: *reads }
      - { when: deploy|create|update|restart|scale|resize|rollback|--prod, score: *deploys }
  - names: gsutil rclone s3cmd mc azcopy hdfs hadoop restic borg
    rules:
      - { when: rm|del|remove|-rm -r|-R|--recursive, score: *empties }
      - { when: rb|purge|delete|forget|prune, score: *empties }
      - { when: ^sync|-d|--delete*|--remove, score: *mirrors }
      - { when: rm|del|remove|deletefile, score: *object }
  - names: stripe
    rules: [{ when: payouts|transfers create, score: [60, pay, pays money out] }, { when: delete, score: *removes }]

  - names: psql pgcli
    values: -c -f -d -h -p -U -v -o -F --command --file --dbname --host --port --username
    rules: [{ takes: { sql: -c --command, script: -f --file } }]
  - names: mysql mariadb mycli cqlsh cockroach trino presto hive beeline spark-sql
    values: -e -u -h -p* -P -D -f --execute --user --host
    rules: [{ takes: { sql: -e --execute } }]
  - names: sqlcmd snowsql clickhouse-client clickhouse
    values: -Q -q -S -U -P -d -i --query
    rules: [{ takes: { sql: -Q -q --query, script: -i } }]
  - names: sqlite duckdb
    values: -cmd -c -separator
    rules:
      - { when: "^:memory: *", unless: "*.shell*|*.system*|*attach*", score: [20, write, works on a database in memory] }
      - { takes: { sql: $2.. -cmd -c } }
  - names: dropdb pg_dropcluster pg_resetwal
    rules: [{ score: &drops [90, destroy, drops a database] }]
  - names: dropuser
    rules: [{ score: [60, destroy, deletes a database user] }]
  - names: mysqladmin
    rules: [{ when: drop, score: *drops }, { when: shutdown, score: *stops }]
  - names: pg_restore mongorestore
    rules: [{ when: -c|--clean|--drop, score: [65, destroy, replaces the contents of a database] }]
  - names: pg_dump pg_dumpall mysqldump
    rules: [{ score: *reads, prints: file }]
  - names: mongo mongosh
    values: --eval
    rules: [{ takes: { code: --eval } }]
  - names: redis-cli valkey-cli
    values: -h -p -a -n -u
    rules:
      - { when: flushall|flushdb|*flushall*, score: [85, destroy, deletes every key] }
      - { when: "^del|unlink \uFFFD", score: [60, destroy, deletes keys that are chosen at run time] }
      - { when: ^shutdown|replicaof|slaveof|debug, score: *stops }
      - { when: ^get|mget|hget*|keys|scan|info|ping|ttl|type|exists|lrange|llen|smembers|dbsize|--scan, score: *reads }
      - { unless: "*", takes: { subcommands: stdin } }
  - names: kafka-topics kafka-topics.sh kafka-delete-records.sh kafka-consumer-groups kafka-consumer-groups.sh rpk rabbitmqctl nodetool
    rules:
      - when: --delete|--execute|--offset-json-file|delete*|purge*|reset|force_reset|decommission
        score: [75, destroy, deletes messages or a reader's place in them]
