# See docs/kubernetes.md. No secret goes in here: where a comment says "secret", give the place of
# one in the release's namespace, as `{ name: SECRET, key: KEY }`.

image:
  repository: "" # required: build deploy/Dockerfile and push it
  tag: "" # the chart's appVersion by default
  digest: "" # wins over the tag
  pullPolicy: IfNotPresent
  pullSecrets: []

adminToken: {} # secret, required
ledgerKey: {} # secret, required: a file made by `fleetward ledger keys create`

# The configuration file: its text (`--set-file config=fleetward.yaml`), or its keys.
config:

# Starts the names of topics, consumer groups and Redis keys.
prefix: fleetward

kafka:
  brokers: [] # required: HOST:PORT
  partitions: 16 # for new topics. It can never change, and caps the detectors and recorders
  replication: # for new topics; the broker's default otherwise
  tls: # by default, on with SASL or a certificate
  sasl: "" # plain, scram-sha-256 or scram-sha-512
  username: ""
  password: {} # secret
  ca: {} # secret
  cert: {} # secret
  key: {} # secret

redis:
  url: "" # required: redis://[USER@]HOST:PORT or rediss://, with no password; or a secret
  cluster: false
  password: {} # secret
  ca: {} # secret
  cert: {} # secret
  key: {} # secret

postgres:
  url: "" # required: postgres://USER@HOST:PORT/DATABASE, with no password; or a secret
  password: {} # secret
  ca: {} # secret
  cert: {} # secret
  key: {} # secret

# The job that checks the configuration and migrates, before each install and upgrade.
migrate:
  # Keys of `postgres` that differ for the job, such as the owner's `url` and `password`.
  postgres: {}
  # The replicas' database user, if the job's is another. It gets rights to rows only.
  grant: ""
  # Keys of `kafka` that differ for the job, such as a `username` that may create topics.
  kafka: {}
  deadlineSeconds: 240 # keep it under helm's --timeout
  podAnnotations: {}

# TLS on the ports of the gateway and the proxy.
tls:
  cert: {} # secret
  key: {} # secret
  clientCa: {} # secret: lets in only clients with a certificate from this CA

# Each service account in these namespaces may call as the agent of its name.
serviceAccountTokens:
  namespaces: []
  audience: fleetward
  # `kubectl get --raw /.well-known/openid-configuration` shows your cluster's.
  issuer: https://kubernetes.default.svc.cluster.local
  jwksUrl: https://kubernetes.default.svc/openid/v1/jwks

# More issuers of JWTs, as in docs/security.md.
issuers: []

remediators:
  urls: {} # NAME: URL
  ca: {} # secret
  cert: {} # secret
  key: {} # secret

# For all roles. Each role below may set any of these again; its `env`, `volumes` and
# `volumeMounts` are added to these.
common:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    limits: { memory: 1Gi }
  env: []
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # Replicas are spread over these where the cluster allows.
  spreadOver: [topology.kubernetes.io/zone, kubernetes.io/hostname]
  maxUnavailable: 1 # the disruption budget

gateway:
  service: { type: ClusterIP, port: 7420, annotations: {} }
  autoscaling: { enabled: false, maxReplicas: 10, cpuPercent: 60 }

# The LLM proxy.
proxy:
  enabled: true
  upstreams: {} # NAME: URL
  keys: {} # a secret for each of openai, anthropic, google and the upstreams that has a key
  service: { type: ClusterIP, port: 7420, annotations: {} }
  autoscaling: { enabled: false, maxReplicas: 10, cpuPercent: 60 }

# The workers' autoscaling needs KEDA. `lag` is the backlog of records for each replica.
detector:
  autoscaling: { enabled: false, maxReplicas: 16, lag: 5000 }

recorder:
  autoscaling: { enabled: false, maxReplicas: 4, lag: 50000 }

# Give it the secrets of notifications, in `env` or `volumes`.
gate: {}

keda:
  authenticationRef: {} # your TriggerAuthentication for Kafka, as `{ name: NAME }`
  metadata: {} # more settings of its Kafka scaler

listenHost: 0.0.0.0 # "[::]" for IPv6
drainDelaySeconds: 10 # how long your load balancers take to drop a replica that is not ready
logFormat: json

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: { type: RuntimeDefault }

serviceAccount:
  annotations: {}

networkPolicy:
  enabled: true
  # Who may call, beside the release's namespace and `serviceAccountTokens.namespaces`.
  clients: []
  # Who may read /metrics.
  scrapers: [{ namespaceSelector: {} }]
  # If there are any, replicas may reach only these and DNS.
  egress: []

monitoring:
  serviceMonitor: false # needs the Prometheus operator, as do the rules
  rules: false
  dashboard: false # a ConfigMap for Grafana's sidecar
  labels: {} # what your Prometheus selects by
  interval: 15s
