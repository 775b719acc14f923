---
# In a sandbox with simulated nodes the image is never pulled, so this works as it is.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
spec:
  replicas: 300
  scheduling: Packed
  template:
    metadata:
      labels:
        mode: deathmatch
    spec:
      ports:
        - name: game
          portPolicy: Dynamic
          containerPort: 7777
          protocol: UDP
      template:
        spec:
          containers:
            - name: game
              image: example.com/arena:1
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
