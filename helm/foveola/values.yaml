# docs/deployment.md explains these. The defaults are a trial that needs only the image and a storage class.

image:
  repository: foveola
  tag: ""  # the chart's appVersion. A service's `form` is appended, as in foveola:0.3.0-cpu
  pullPolicy: IfNotPresent
  pullSecrets: []

clusterDomain: cluster.local
timeZone: UTC  # the clinic's, because results are dated by it

serviceAccount:
  annotations: {}  # for a cloud's workload identity

# What each of the six services has, unless it says otherwise under `services`.
defaults:
  form: cpu  # or cuda
  gpus: 0
  gpuResource: nvidia.com/gpu
  runtimeClassName: ""
  threads: 2  # else the libraries would start one for each core of the node
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}
  scratchSize: 8Gi  # /tmp
  graceSeconds: 25
  replicas: 1  # with `autoscaling.kind: none`
  autoscaling:
    kind: hpa  # on CPU use; or keda, on the queue's depth; or none
    minReplicas: 1
    maxReplicas: 4
    cpuPercent: 80  # of the request
    jobsPerReplica: 20
  maxUnavailable: 1  # the disruption budget
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
  settings: {}  # those of docs/service.md, as in `keep_work_days: 30`
  env: []
  volumes: []
  volumeMounts: []

services:
  gateway:
    settings: {workers: 4}  # scans in progress, for each replica
    scratchSize: 20Gi  # uploads wait here
  ingest: {}
  preprocess:
    resources:
      requests: {cpu: 500m, memory: 1Gi}
  model:
    resources:
      requests: {cpu: "1", memory: 1536Mi}
  segment:
    resources:
      requests: {cpu: "1", memory: 1280Mi}
  report: {}

keda:
  prometheusUrl: ""

# Passwords are generated once, and kept through upgrades, rollbacks and uninstalls.
# A Secret of your own needs apiToken, and a key for each bundled server: postgres, nats and s3.
# Those go into URLs and NATS's configuration, so use letters and digits, and start with a letter.
existingSecret: ""

# Mutual TLS between the services. A Secret of your own needs tls.crt, tls.key and ca.crt.
tls:
  existingSecret: ""
  days: 1825

http:
  plaintext: false  # true only behind a mesh that encrypts
  tlsSecret: ""  # a certificate for the gateway alone, with ca.crt; else it shows the services' one
  serverName: ""  # a name in that certificate, for Prometheus to check
  service: {type: ClusterIP, port: 443, annotations: {}}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""  # else the controller's default certificate
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: HTTPS
    nginx.ingress.kubernetes.io/proxy-body-size: "0"  # the gateway has its own limit
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"

# The port opens once there are sources. It then needs `tlsSecret`, or `plaintext: true`.
dicom:
  sources: ""  # the TOML of docs/pacs.md
  sourcesSecret: ""  # or a Secret that holds it as sources.toml
  tlsSecret: ""  # tls.crt and tls.key
  verifyPeers: false  # against ca.crt of that Secret
  plaintext: false  # in either direction
  service: {type: ClusterIP, port: 11112, annotations: {}}

# Naming an external server takes the bundled one away.
external:
  databaseSecret: ""  # its key `url` holds postgresql://…
  natsSecret: ""  # its key `url` holds nats://… or tls://…
  store: ""  # s3://bucket/prefix
  storeSecret: ""  # its keys are AWS_ variables

bundled:
  postgres:
    image: postgres:15-bookworm
    size: 8Gi
    storageClass: ""
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
  nats:
    image: nats:2.10-alpine
    size: 1Gi
    storageClass: ""
    resources: {requests: {cpu: 25m, memory: 64Mi}, limits: {memory: 512Mi}}
  s3:
    image: chrislusf/seaweedfs:4.21
    size: 50Gi
    storageClass: ""
    resources: {requests: {cpu: 100m, memory: 512Mi}, limits: {memory: 2Gi}}
    sync: true  # false lets it start on a disk that cannot sync every write, such as NFS

# Peers and rules are written as in a NetworkPolicy. No peer means anyone, and {} means anywhere.
networkPolicy:
  enabled: true
  httpFrom: []  # those of metricsFrom may reach this port too
  dicomFrom: []
  metricsFrom: [{namespaceSelector: {}}]
  gatewayEgress: [{}]  # to the PACS and the external servers
  storeEgress: [{}]  # from the stages, and only with an external store

monitoring:
  serviceMonitor: true  # this and the rules are made where the Prometheus operator is installed
  rules: true
  labels: {}  # those that your Prometheus selects by
  interval: 15s
  dashboards: true
  dashboardLabels: {grafana_dashboard: "1"}
