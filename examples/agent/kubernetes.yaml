# The agent on three nodes, with the API server as its store. First:
#
#   kubectl create configmap simba-agent --from-file=agent.yaml
#
# Then `kubectl get leases -l simba/kind=name` shows who leads each job.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: simba-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: simba-agent
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: simba-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: simba-agent}
subjects:
  - {kind: ServiceAccount, name: simba-agent}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: simba-agent
spec:
  replicas: 3
  selector:
    matchLabels: {app: simba-agent}
  template:
    metadata:
      labels: {app: simba-agent}
    spec:
      serviceAccountName: simba-agent
      # Longer than the longest finish-timeout and grace together.
      terminationGracePeriodSeconds: 30
      # A standby on the leader's node would fail with it. Each rollout is spread by itself.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {app: simba-agent}
          matchLabelKeys: [pod-template-hash]
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: simba-agent}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: agent
          # Your image, with simba and the jobs' programs.
          image: registry.example.com/jobs:1
          command: [simba, agent, --config, /etc/simba/agent.yaml, --listen, ":7471", --log-format, json]
          env:
            # The Leases of the pod's own namespace.
            - {name: SIMBA_STORE, value: "kubernetes:"}
          ports:
            - {name: http, containerPort: 7471}
          # /livez stays 200 when the store is down, which a restart would not mend.
          livenessProbe:
            httpGet: {path: /livez, port: http}
          readinessProbe:
            httpGet: {path: /actuator/health, port: http}
          volumeMounts:
            - {name: config, mountPath: /etc/simba, readOnly: true}
      volumes:
        - name: config
          configMap: {name: simba-agent}
