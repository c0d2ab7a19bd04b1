apiVersion: v1
kind: ServiceAccount
metadata:
  name: probe
automountServiceAccountToken: false
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: probe
spec:
  # This volume holds unsent runs and the spend. It needs a block device with file locks.
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: probe
spec:
  # Run between the publisher's runs, so that the two never load a provider together.
  schedule: "30 1-23/3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 1800
  jobTemplate:
    spec:
      # A retry would pay for every request again. The next job uploads any unsent runs.
      backoffLimit: 0
      activeDeadlineSeconds: 9000
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: probe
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
            - { name: config, configMap: { name: probe } }
            - { name: data, persistentVolumeClaim: { claimName: probe } }
            - { name: tmp, emptyDir: {} }
          containers:
            - name: tokenpace
              image: tokenpace
              args: [run, --vantage, tokyo]
              envFrom:
                - secretRef: { name: probe }
              volumeMounts:
                - { name: config, mountPath: /etc/tokenpace, readOnly: true }
                - { name: data, mountPath: /var/lib/tokenpace }
                - { name: tmp, mountPath: /tmp }
              resources:
                # No CPU limit: throttling would pause the process in the middle of a timing.
                requests: { cpu: "1", memory: 1Gi }
                limits: { memory: 1Gi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
