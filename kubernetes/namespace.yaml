apiVersion: v1
kind: Namespace
metadata:
  name: perfconv
  labels:
    # The other levels forbid hostPID, host paths and capabilities.
    pod-security.kubernetes.io/enforce: privileged
