{{- if and (gt (int .Values.replicas) 1) (not .Values.databaseSecret) }}
{{- fail "several replicas must share a PostgreSQL database: set databaseSecret" }}
{{- end }}
{{- $drain := dig "drain_seconds" 20 .Values.settings | int }}
{{- $link := print .Release.Name "-link" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "nacre.metadata" (list . .Release.Name) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $link | quote }}
  # In order, a pod that a bad setting keeps unready would hold up the upgrade that mends it.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "nacre.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nacre.labels" . | nindent 8 }}
      annotations:
        {{- $own := dict
            "checksum/settings" (include "nacre.settings" . | sha256sum)
            "prometheus.io/scrape" "true"
            "prometheus.io/port" "9090" }}
        {{- toYaml (merge (dict) .Values.podAnnotations $own) | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      terminationGracePeriodSeconds: {{ add $drain 10 }}
      imagePullSecrets:
        {{- range .Values.imagePullSecrets }}
        - name: {{ quote . }}
        {{- end }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "nacre.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          image: {{ required "set gatewayImage" .Values.gatewayImage | quote }}
          args: [--config, /settings/gateway.yaml]
          env:
            # Or a Service such as openshell-link, in a release named openshell, would set these.
            - {name: OPENSHELL_SERVER_PORT, value: {{ .Values.service.port | quote }}}
            - {name: OPENSHELL_LINK_PORT, value: "17671"}
            - {name: OPENSHELL_HEALTH_PORT, value: "8081"}
            - {name: OPENSHELL_METRICS_PORT, value: "9090"}
            - name: OPENSHELL_LINK_HOST
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # The address needs no DNS, and the name outlasts the Service.
            - name: OPENSHELL_LINK_ADDRESS
              value: "$({{ $link | upper | replace "-" "_" }}_SERVICE_HOST):17671,{{ $link }}.{{ .Release.Namespace }}.svc:17671"
            {{- with .Values.databaseSecret }}
            - name: OPENSHELL_PEER_HOST
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: OPENSHELL_DB_URL
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: {{ .Values.service.port }}}
            - {name: link, containerPort: 17671}
            - {name: health, containerPort: 8081}
            - {name: metrics, containerPort: 9090}
          # The event loop does not answer while the database is being read.
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
          {{- if .Values.databaseSecret }}
          # The port closes on SIGTERM, so every node must first learn to use another replica.
          lifecycle:
            preStop: {sleep: {seconds: 2}}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /settings}
            - {name: keys, mountPath: /keys}
            - {name: tmp, mountPath: /tmp}
            - {name: state, mountPath: /state/openshell/nacre}
            # Each start issues its leaves here, beside the authorities that all replicas share.
            - {name: leaves, mountPath: /state/openshell/nacre/tls}
            - {name: keys, mountPath: /state/openshell/nacre/tls/ca.pem, subPath: ca.pem}
            - {name: keys, mountPath: /state/openshell/nacre/tls/link-ca.pem, subPath: link-ca.pem}
      volumes:
        - {name: settings, configMap: {name: {{ .Release.Name | quote }}}}
        - {name: tmp, emptyDir: {medium: Memory}}
        - {name: leaves, emptyDir: {medium: Memory}}
        - name: keys
          secret:
            secretName: {{ include "nacre.keysSecret" . | quote }}
            defaultMode: 0440
            # Named, so that a missing one stops the pod with that reason.
            items:
              {{- range list "ca.pem" "link-ca.pem" "provider.key" }}
              - {key: {{ . }}, path: {{ . }}}
              {{- end }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .Values.storage.size | quote }}}}
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
