apiVersion: v1
kind: ServiceAccount
metadata:
  name: publisher
automountServiceAccountToken: false
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: publisher
spec:
  # The history needs a block device with file locks, so do not use NFS or a bucket mount.
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: publisher
spec:
  # A second `serve` on one data_dir is refused, so the old pod must stop first.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: tokenpace-publisher }
  template:
    metadata:
      labels: { app: tokenpace-publisher }
    spec:
      serviceAccountName: publisher
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: config, configMap: { name: publisher } }
        - { name: data, persistentVolumeClaim: { claimName: publisher } }
        - { name: tmp, emptyDir: {} }
      containers:
        - name: tokenpace
          image: tokenpace
          args: [serve]
          envFrom:
            - secretRef: { name: publisher }
          volumeMounts:
            - { name: config, mountPath: /etc/tokenpace, readOnly: true }
            - { name: data, mountPath: /var/lib/tokenpace }
            - { name: tmp, mountPath: /tmp }
          resources:
            # No CPU limit: throttling would pause the process in the middle of a timing.
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          ports:
            - { name: metrics, containerPort: 9464 }
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 30
            timeoutSeconds: 5
          # Avoid /healthz here. A restart cannot fix a full disk, and would lose an unsaved run.
          livenessProbe:
            httpGet: { path: /metrics, port: metrics }
            periodSeconds: 60
            timeoutSeconds: 10
            failureThreshold: 10
---
apiVersion: v1
kind: Service
metadata:
  name: publisher
spec:
  selector: { app: tokenpace-publisher }
  # The metrics matter most while the service is unhealthy.
  publishNotReadyAddresses: true
  ports:
    - { name: metrics, port: 9464, targetPort: metrics }
