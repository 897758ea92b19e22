{{- /*
A generated Secret is a hook, and so no part of a revision: a rollback would bring back a replaced token or key.
Helm deletes a hook before it makes it, so it is rendered only if the cluster's differs, or is not marked to be kept.
Takes (list $ component type data).
*/}}
{{- define "foveola.generated" }}
{{- $ := first . }}{{ $component := index . 1 }}{{ $data := last . }}
{{- $known := lookup "v1" "Secret" $.Release.Namespace (print (include "foveola.name" $) "-" $component) }}
{{- if not (and (deepEqual $known.data $data) (dig "metadata" "annotations" "helm.sh/resource-policy" "" $known)) }}
---
apiVersion: v1
kind: Secret
type: {{ index . 2 }}
metadata:
  {{- include "foveola.metadata" (list $ $component) | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/resource-policy: keep
data: {{ toJson $data }}
{{- end }}
{{- end }}

{{- if not .Values.existingSecret }}
{{- $passwords := (lookup "v1" "Secret" .Release.Namespace (include "foveola.secret" .)).data | default dict }}
{{- range list "apiToken" "postgres" "nats" "s3" }}
  {{- /* NATS reads a password that starts with a digit as a number. */}}
  {{- $_ := set $passwords . (get $passwords . | default (print "s" (randAlphaNum 40) | b64enc)) }}
{{- end }}
{{- include "foveola.generated" (list . "passwords" "Opaque" $passwords) }}
{{- end }}
{{- if not .Values.tls.existingSecret }}
{{- include "foveola.generated" (list . "tls" "kubernetes.io/tls" (include "foveola.certificates" . | fromYaml)) }}
{{- end }}
{{- with .Values.dicom.sources }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "foveola.metadata" (list $ "sources") | nindent 2 }}
data:
  sources.toml: {{ b64enc . | quote }}
{{- end }}
