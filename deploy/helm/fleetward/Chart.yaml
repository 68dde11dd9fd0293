apiVersion: v2
name: fleetward
description: A control plane for fleets of AI agents, on your own Kafka, Redis and Postgres
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
