# Everything that jobs need in their namespace. Apply it once.
apiVersion: v1
kind: Namespace
metadata:
  name: windthrow
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Nothing may connect to a pod here, until a job's own policy admits that job's pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-ingress
  namespace: windthrow
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
# A job's pods. They have no rights in Kubernetes. Bind a cloud identity to this account to reach
# buckets without keys, and list the image's pull secret here if it needs one.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: windthrow
  namespace: windthrow
automountServiceAccountToken: false
---
# The pod that starts a scheduled job.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: windthrow-submitter
  namespace: windthrow
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: windthrow-submitter
  namespace: windthrow
rules:
  - apiGroups: [kubernetes.dask.org]
    resources: [daskjobs]
    verbs: [get, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windthrow-submitter
  namespace: windthrow
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: windthrow-submitter
subjects:
  - kind: ServiceAccount
    name: windthrow-submitter
    namespace: windthrow
---
# A person who runs `windthrow submit` and reads a job's logs. Whoever may create a job can read
# the namespace's Secrets through it, so keep no others here.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: windthrow-user
  namespace: windthrow
rules:
  - apiGroups: [kubernetes.dask.org]
    resources: [daskjobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create, patch, delete]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [pods, pods/log]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windthrow-user
  namespace: windthrow
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: windthrow-user
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: windthrow-users
