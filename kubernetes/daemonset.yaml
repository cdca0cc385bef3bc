apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: perfconv
  namespace: perfconv
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: perfconv
  template:
    metadata:
      labels:
        app.kubernetes.io/name: perfconv
    spec:
      serviceAccountName: perfconv
      hostPID: true
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: perfconvd
          image: perfconv
          args:
            - --kubernetes
            - --label=host=$(NODE_NAME)
            # Without these five lines it needs no API server, and no service account.
            - --pod-label=app.kubernetes.io/name
            - --pod-label=app.kubernetes.io/version
            - --kubernetes-api=https://kubernetes.default.svc
            - --kubernetes-api-credentials=/var/run/secrets/kubernetes.io/serviceaccount/token
            - --kubernetes-api-ca=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            # Kubernetes gives capabilities to root alone. Only the small parent process keeps them.
            runAsUser: 0
            capabilities:
              drop: [ALL]
              add: [PERFMON, BPF, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG, SYS_ADMIN]
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            # The runtime's default profile forbids reading the processes of the host.
            appArmorProfile:
              type: Unconfined
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
            # A backstop, far above normal use.
            limits:
              memory: 2Gi
          volumeMounts:
            - {name: store, mountPath: /var/lib/perfconv}
            - {name: sockets, mountPath: /run/perfconv}
            - {name: tmp, mountPath: /tmp}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: tracing, mountPath: /sys/kernel/tracing, readOnly: true}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
      volumes:
        - {name: store, hostPath: {path: /var/lib/perfconv, type: DirectoryOrCreate}}
        - {name: sockets, hostPath: {path: /run/perfconv, type: DirectoryOrCreate}}
        - {name: tmp, emptyDir: {}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: tracing, hostPath: {path: /sys/kernel/tracing, type: Directory}}
        - {name: pod-logs, hostPath: {path: /var/log/pods, type: Directory}}
        - {name: container-logs, hostPath: {path: /var/log/containers, type: Directory}}
