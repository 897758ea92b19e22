{{- $bundled := include "foveola.bundled" . | fromYaml }}
{{- $config := (.Files.Glob "files/{nats.conf,s3.sh}").AsConfig }}
{{- range $name, $port := $bundled }}
{{- $it := list $ $name }}
{{- $own := get $.Values.bundled $name }}
{{- /* An upgrade that forgot the values of `external` would put new scans into an empty server that is meant for trials. */}}
{{- $prefix := print (include "foveola.name" $) "-" }}
{{- if and (ne $name "nats") (lookup "apps/v1" "Deployment" $.Release.Namespace (print $prefix "gateway")) }}
  {{- if not (lookup "v1" "Service" $.Release.Namespace (print $prefix $name)) }}
    {{- fail (printf "this release uses an external server in place of the bundled %s: give the values of `external` again" $name) }}
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "foveola.metadata" $it | nindent 2 }}
spec:
  selector:
    {{- include "foveola.selector" $it | nindent 4 }}
  ports: [{name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "foveola.metadata" $it | nindent 2 }}
spec:
  serviceName: {{ include "foveola.name" $ }}-{{ $name }}
  replicas: 1
  selector:
    matchLabels:
      {{- include "foveola.selector" $it | nindent 6 }}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ $own.size }}}}
        {{- with $own.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
  template:
    metadata:
      labels:
        {{- include "foveola.selector" $it | nindent 8 }}
      annotations:
        checksum/config: {{ print $config (include "foveola.certificates" $) | sha256sum | quote }}
    spec:
      {{- include "foveola.confinedPod" (list $ 999) | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: {{ $name }}
          image: {{ quote $own.image }}
          {{- include "foveola.confinedContainer" $ | nindent 10 }}
          resources: {{ toJson $own.resources }}
          ports: [{name: {{ $name }}, containerPort: {{ $port }}}]
          {{- if eq $name "postgres" }}
          args:
            - postgres
            - --listen_addresses=0.0.0.0
            - --port=5432
            - --ssl=on
            - --ssl_cert_file=/tls/tls.crt
            - --ssl_key_file=/tls/tls.key
            - --log_error_verbosity=terse  # details would quote patients
          env:
            - {name: PGDATA, value: /store/postgres}
            - {name: POSTGRES_USER, value: foveola}
            {{- include "foveola.password" (list $ "POSTGRES_PASSWORD" "postgres") | nindent 12 }}
          readinessProbe:
            exec: {command: [pg_isready, -h, 127.0.0.1, -p, "5432", -U, foveola]}
            timeoutSeconds: 5
          {{- else if eq $name "nats" }}
          command: [nats-server, --config, /config/nats.conf]
          env:
            {{- include "foveola.password" (list $ "NATS_PASSWORD" "nats") | nindent 12 }}
          readinessProbe:
            httpGet: {path: /healthz, port: 8222, scheme: HTTP}
            timeoutSeconds: 5
          {{- else }}
          command: [sh, /config/s3.sh, /store, -s3.cert.file=/tls/tls.crt, -s3.key.file=/tls/tls.key]
          env:
            - {name: S3_SYNC, value: {{ quote $own.sync }}}
            - {name: AWS_ACCESS_KEY_ID, value: foveola}
            {{- include "foveola.password" (list $ "AWS_SECRET_ACCESS_KEY" "s3") | nindent 12 }}
          readinessProbe:
            httpGet: {path: /healthz, port: s3, scheme: HTTPS}
            initialDelaySeconds: 25  # it answers some 15 s before it can make a volume to write to
            timeoutSeconds: 5
          {{- end }}
          volumeMounts:
            - {name: store, mountPath: /store}
            - {name: scratch, mountPath: /tmp}
            {{- if eq $name "postgres" }}
            - {name: scratch, mountPath: /var/run/postgresql}
            {{- else }}
            - {name: config, mountPath: /config, readOnly: true}
            {{- end }}
            {{- if ne $name "nats" }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: config, configMap: {name: {{ include "foveola.name" $ }}-bundled}}
        - {name: tls, secret: {secretName: {{ include "foveola.tlsSecret" $ | quote }}, defaultMode: 288}}  # 0440
{{- end }}
{{- if $bundled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "foveola.metadata" (list . "bundled") | nindent 2 }}
data:
  {{- $config | nindent 2 }}
{{- end }}
