---
description: A number of game servers of one unchanging build. A Fleet has one for each build that it runs.
names: {kind: GameServerSet, plural: gameserversets, singular: gameserverset, shortNames: [gss, gsset]}
required: [replicas, template]
spec:
  replicas: {type: integer, minimum: 0, maximum: 2147483647}
status:
  shutdownReplicas: {type: integer, format: int64, minimum: 0}
  hasStarted: {description: Some server of this build has been Ready., type: boolean}
