# First:
#
#   kubectl create configmap simba-agent --from-file=agent.yaml
#   kubectl create secret generic simba-store --from-literal=url=postgres://…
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
      # Longer than the longest grace.
      terminationGracePeriodSeconds: 30
      containers:
        - name: agent
          # Your image, with simba and the jobs' programs.
          image: registry.example.com/jobs:1
          command: [simba, agent, --config, /etc/simba/agent.yaml, --listen, ":7471", --log-format, json]
          env:
            - name: SIMBA_STORE
              valueFrom:
                secretKeyRef: {name: simba-store, key: url}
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
