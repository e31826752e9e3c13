# Three replicas on one PostgreSQL ledger. docs/operating/install.md makes the two Secrets.
apiVersion: v1
kind: ConfigMap
metadata:
  name: counterfoil
data:
  config.yaml: |
    keys: /secrets
    trust: /secrets/trust.json
    database_file: /secrets/database-url
    serve:
      otlp_http: ":4318"
      otlp_grpc: ":4317"
      listen: ":8470"
      log_format: json
      tls_cert: /tls/tls.crt
      tls_key: /tls/tls.key
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: counterfoil
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: counterfoil}
  template:
    metadata:
      labels: {app.kubernetes.io/name: counterfoil}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set COUNTERFOIL_* variables for the Service.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: counterfoil}
      containers:
        - name: counterfoil
          image: counterfoil:local # Build the Dockerfile, and name your registry here.
          args: [serve]
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: console, containerPort: 8470}
          readinessProbe:
            httpGet: {path: /readyz, port: console, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: console, scheme: HTTPS}
            failureThreshold: 6
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: {seconds: 5} # Lets the Service drop the pod before its ports close.
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /data, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: counterfoil}
        - name: secrets
          secret: {secretName: counterfoil, defaultMode: 288} # 0440
        - name: tls
          secret: {secretName: counterfoil-tls, defaultMode: 288}
---
apiVersion: v1
kind: Service
metadata:
  name: counterfoil
spec:
  selector: {app.kubernetes.io/name: counterfoil}
  ports:
    - {name: otlp-grpc, port: 4317}
    - {name: otlp-http, port: 4318}
    - {name: console, port: 8470}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: counterfoil
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: counterfoil}
