apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nacre.metadata" (list . .Release.Name) | nindent 2 }}
data:
  gateway.yaml: |
    {{- include "nacre.settings" . | nindent 4 }}
