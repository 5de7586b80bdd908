{{- define "nacre.selector" -}}
app.kubernetes.io/name: nacre
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "nacre.labels" -}}
{{ include "nacre.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the context and a name. */}}
{{- define "nacre.metadata" -}}
name: {{ index . 1 | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "nacre.labels" (first .) | nindent 2 }}
{{- end }}

{{- define "nacre.sandboxNamespace" -}}
{{ .Values.sandboxNamespace | default .Release.Namespace }}
{{- end }}

{{- define "nacre.keysSecret" -}}
{{ .Values.keysSecret | default (print .Release.Name "-keys") }}
{{- end }}

{{/* Takes a title. Gives a new certificate with its key, for 20 years. */}}
{{- define "nacre.authority" -}}
{{- $made := genCAWithKey (print . " " uuidv4) 7300 (genPrivateKey "ecdsa") -}}
{{ $made.Cert }}{{ $made.Key }}
{{- end }}

{{/* The gateway's file. */}}
{{- define "nacre.settings" -}}
{{- $service := printf "%s.%s.svc" .Release.Name .Release.Namespace }}
{{- $own := dict
    "bind_address" "0.0.0.0"
    "port" .Values.service.port
    "link_port" 17671
    "health_port" 8081
    "metrics_port" 9090
    "drivers" (list "kubernetes")
    "provider_key" "/keys/provider.key"
    "server_san" (concat .Values.hostnames (list $service (print $service ".cluster.local")))
    "sandbox_namespace" (include "nacre.sandboxNamespace" .)
    "supervisor_image" (required "set supervisorImage" .Values.supervisorImage) }}
{{- range $key := concat (keys $own) (list "db_url" "peer_host" "link_host" "link_address") }}
{{- if hasKey $.Values.settings $key }}
{{- fail (printf "settings.%s is the chart's to set; see its other values" $key) }}
{{- end }}
{{- end }}
{{- toYaml (merge $own .Values.settings) }}
{{- end }}
