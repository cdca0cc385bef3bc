# Only pods' labels need this. RBAC cannot limit it to one node, or to metadata.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: perfconv
  namespace: perfconv
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: perfconv
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: perfconv
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: perfconv
subjects:
  - kind: ServiceAccount
    name: perfconv
    namespace: perfconv
