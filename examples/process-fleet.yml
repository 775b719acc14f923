---
# For `muster sandbox run --nodes process`, started in the repository's top folder.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
spec:
  replicas: 3
  template:
    spec:
      ports:
        - name: game
          portPolicy: Dynamic
          containerPort: 7654
          protocol: TCPUDP
      lists:
        players:
          capacity: 8
      template:
        spec:
          containers:
            - name: game
              image: example.com/arena:1  # never pulled
              command: [python3, examples/arena.py]
              args: [--address=$(POD_IP), --port=7654]
              env:
                - name: POD_IP
                  valueFrom:
                    fieldRef:
                      fieldPath: status.podIP
