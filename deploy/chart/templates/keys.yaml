{{- if not .Values.keysSecret }}
{{- $name := include "nacre.keysSecret" . }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "nacre.metadata" (list . $name) | nindent 2 }}
  annotations:
    # Clients, running sandboxes and stored secrets depend on these, and outlast the release.
    helm.sh/resource-policy: keep
# `helm template` cannot look the keys up, and the new ones that it prints must not replace them.
immutable: true
data:
  {{- with lookup "v1" "Secret" .Release.Namespace $name }}
  {{- toYaml .data | nindent 2 }}
  {{- else }}
  ca.pem: {{ include "nacre.authority" "Nacre CA" | b64enc }}
  link-ca.pem: {{ include "nacre.authority" "Nacre link CA" | b64enc }}
  provider.key: {{ randBytes 32 | b64enc }}
  {{- end }}
{{- end }}
