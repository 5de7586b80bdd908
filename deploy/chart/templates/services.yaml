apiVersion: v1
kind: Service
metadata:
  {{- include "nacre.metadata" (list . .Release.Name) | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "nacre.selector" . | nindent 4 }}
  ports:
    - name: grpc
      port: {{ .Values.service.port }}
      targetPort: grpc
      {{- with .Values.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
    {{- with .Values.settings.service_port }}
    - {name: services, port: {{ int . }}}
    {{- end }}
    {{- if .Values.settings.oidc_issuer }}
    - {name: oidc, port: {{ .Values.settings.oidc_port | default 17673 | int }}}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "nacre.metadata" (list . (print .Release.Name "-link")) | nindent 2 }}
spec:
  # A gateway is not ready until its sandboxes have dialled it again.
  publishNotReadyAddresses: true
  selector:
    {{- include "nacre.selector" . | nindent 4 }}
  ports:
    - {name: link, port: 17671, targetPort: link}
